//! Making a domain from texts in any format.

use std::sync::{Arc, LazyLock};

use super::cache::{Cache, Compiled};
use crate::diagnostics::{Diagnostic, Source, Sources};
use crate::document::{self};
use crate::error::{Cause, Result};
use crate::limits::{Meter, weighed};
use crate::model::Domain;
use crate::pddl;

impl Domain {
    pub fn compile(sources: Sources, meter: Meter) -> Result<Self> {
        let (domain, bytes) = weighed(|| {
            let domain = if pddl::is_pddl(sources) {
                pddl::compile(sources, meter)?
            } else {
                document::compile(sources, meter)?
            };
            let sources =
                sources.all().map(|source| (source.file.map(str::to_owned), source.bytes.into())).collect();
            Ok(Self { sources, ..domain })
        })?;
        Ok(Self { bytes, ..domain })
    }

    /// As `compile`, through a cache that is bounded in bytes.
    pub fn cached(sources: Sources, meter: &Meter) -> Result<Arc<Self>> {
        static DOMAINS: LazyLock<Cache<Domain>> = LazyLock::new(Cache::new);
        let all: smallvec::SmallVec<_, 2> = sources.all().collect();
        DOMAINS.get(&all, meter, |meter| Self::compile(sources, meter))
    }

    /// Every error and warning.
    pub fn check(sources: Sources, meter: Meter) -> Result<Vec<Diagnostic>> {
        let checked = if pddl::is_pddl(sources) {
            pddl::compile(sources, meter).map(|domain| domain.warnings)
        } else {
            document::check(sources, meter)
        };
        checked.or_else(|error| match error.into_cause() {
            Cause::Document(faults) => Ok(faults),
            cause => Err(cause.into()),
        })
    }
}

impl Compiled for Domain {
    fn is_from(&self, sources: &[Source]) -> bool {
        self.sources()
            .map(|own| (own.file, own.bytes))
            .eq(sources.iter().map(|source| (source.file, source.bytes)))
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }
}
