//! What the fuzz targets share. Any error is a fine answer; a panic, a hang or a plan that does not replay is not.

use std::time::Duration;

use taskweft::calls::{self, Shape};
use taskweft::{
    Ask, Cause, Clock, Domain, Limits, Meter, Picture, Problem, Request, Search, Source, Sources,
};

pub fn meter() -> Meter {
    Meter::new(Limits { time: Duration::from_millis(20), memory: 16 << 20, ..Limits::DEFAULT })
}

/// The input's parts, which a zero byte separates.
pub fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == 0);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// Checks, plans, explains, replays and repairs a document in any format.
pub fn exercise(document: &[u8]) {
    let _ = Domain::check(Sources::of(&[Source::unnamed(document)]), meter());
    let Ok(answer) = calls::plan(document, Clock::default(), Shape::Explained, meter()) else { return };
    if answer.starts_with(br#"{"plan""#) {
        match calls::replan(document, &answer, -1, meter()) {
            Ok(replayed) => assert!(String::from_utf8_lossy(&replayed).contains(r#""strategy":"complete""#)),
            Err(error) => {
                assert!(matches!(error.cause(), Cause::TimeBudget | Cause::MemoryBudget), "{error}")
            }
        }
        let _ = (calls::replan(document, &answer, 1, meter()), draw(document));
    }
}

fn draw(document: &[u8]) -> taskweft::Result<()> {
    let domain = Domain::compile(Sources::of(&[Source::unnamed(document)]), meter())?;
    let (problem, state) =
        Problem::read(&domain, Ask { fast: true, ..Ask::default() }, Request::new(&domain, meter()))?;
    let mut search = Search::new(&domain, &problem, state)?;
    search.solve()?;
    let pictures = [
        Picture::Table,
        Picture::Tree,
        Picture::Gantt,
        Picture::Mermaid,
        Picture::MermaidGantt,
        Picture::Html,
        Picture::Ipc,
    ];
    pictures.into_iter().try_for_each(|picture| taskweft::draw(search.found(), picture, None).map(drop))
}
