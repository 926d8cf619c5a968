//! Times one plan inside the engine, with no VM around it: `cargo run --release --example engine DOCUMENT`.

use std::time::{Duration, Instant};

use taskweft::{Ask, Domain, Limits, Meter, Problem, Request, Search, Source, Sources};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const PLANS: u32 = 100_000;
    let document = std::fs::read(std::env::args().nth(1).ok_or("name a document")?)?;
    let meter = Meter::new(Limits { time: Duration::MAX, ..Limits::DEFAULT });
    let domain = Domain::compile(Sources::of(&[Source::unnamed(&document)]), meter.clone())?;
    let (problem, state) = Problem::read(&domain, Ask::default(), Request::new(&domain, meter))?;
    let (mut search, mut times) = (Search::new(&domain, &problem, state)?, Vec::new());
    for _ in 0..11 {
        let start = Instant::now();
        (0..PLANS).try_for_each(|_| {
            search.restart();
            search.solve()
        })?;
        times.push(start.elapsed() / PLANS);
    }
    times.sort();
    println!(
        "one plan of {} steps inside the engine: {:?}",
        search.found().step_count(),
        times[times.len() / 2]
    );
    Ok(())
}
