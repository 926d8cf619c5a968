//! A plan, and chances for its steps, against each of three examples.
#![no_main]

use taskweft::{Clock, calls};
use taskweft_fuzz::{meter, parts};

const DOMAINS: [&[u8]; 3] = [
    include_bytes!("../../priv/plans/domains/deployment.jsonld"),
    include_bytes!("../../priv/plans/domains/theatres.jsonld"),
    include_bytes!("../../priv/plans/domains/quest.jsonld"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [plan, chances] = parts(input);
    for domain in DOMAINS {
        let _ = calls::replan(domain, plan, input.len() as i64 % 5 - 1, meter());
        let _ = calls::check_temporal(domain, plan, Clock::default(), meter());
        let _ = calls::execute(domain, plan, chances, 1, meter());
    }
});
