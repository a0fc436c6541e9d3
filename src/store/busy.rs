//! Writes for a thread that must not wait while another process writes.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use super::{BUSY_TIMEOUT, Journal, Writer};
use crate::model::base::error::Result;

thread_local! {
    /// SQLite's busy handler is a plain function, so this is how it reports.
    static WAS_BUSY: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn give_up(_data: *mut c_void, _tries: c_int) -> c_int {
    WAS_BUSY.set(true);
    0
}

impl Journal {
    /// Like `write`, but gives `None` at once if another process holds the write lock.
    pub fn write_if_free<T>(&self, decide: impl FnOnce(&Writer) -> Result<T>) -> Result<Option<T>> {
        WAS_BUSY.set(false);
        // rusqlite's own `busy_handler` needs the connection to be borrowed mutably.
        // SAFETY: the connection is open and is this thread's, and the handler reads no data.
        unsafe {
            rusqlite::ffi::sqlite3_busy_handler(
                self.db.handle(),
                Some(give_up),
                std::ptr::null_mut(),
            );
        }
        let written = self.write(decide);
        // This fails only on a closed connection, and must not hide a write that was made.
        let _ = self.db.busy_timeout(BUSY_TIMEOUT);
        match written {
            Err(_) if WAS_BUSY.get() => Ok(None),
            written => written.map(Some),
        }
    }
}
