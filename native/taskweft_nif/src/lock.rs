//! An exclusive lock on a file, which OTP does not have. The system releases it when the VM dies, however it dies.

use std::fs::{File, TryLockError};
use std::sync::{Mutex, PoisonError};

use rustler::{Atom, Env, LocalPid, Monitor, Resource, ResourceArc};

struct Lock(Mutex<Option<File>>);

impl Lock {
    fn release(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

#[rustler::resource_impl]
impl Resource for Lock {
    fn down<'a>(&'a self, _: Env<'a>, _: LocalPid, _: Monitor) {
        self.release();
    }
}

/// Locks `PATH.lock` for as long as the caller lives, where `PATH` is that of a file with its links followed.
/// Gives nil if another has the lock.
#[rustler::nif(schedule = "DirtyIo")]
fn lock(env: Env, path: &str) -> Result<Option<ResourceArc<Lock>>, String> {
    let open = |path: std::path::PathBuf| {
        File::options().append(true).create(true).open(path.with_added_extension("lock"))
    };
    let file = std::fs::canonicalize(path).and_then(open).map_err(|error| error.to_string())?;
    match file.try_lock() {
        Ok(()) => {
            let lock = ResourceArc::new(Lock(Mutex::new(Some(file))));
            env.monitor(&lock, &env.pid());
            Ok(Some(lock))
        }
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.to_string()),
    }
}

#[rustler::nif(schedule = "DirtyIo")]
fn unlock(lock: ResourceArc<Lock>) -> Atom {
    lock.release();
    crate::ok()
}
