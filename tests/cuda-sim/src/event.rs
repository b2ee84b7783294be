//! Events. A wait keeps to the record that its event had when the wait was issued.

use std::ffi::c_uint;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use hal_core::driver::lock;

use crate::handles::Handle;
use crate::outcome::{INVALID_HANDLE, NOT_READY, Outcome, check_sticky, give, misuse, require};
use crate::stream::{self, Stream};
use crate::table::Table;

const DISABLE_TIMING: c_uint = 2;
/// A program that polls is waiting too, so this query of a record starts the work before it.
const QUERY_THAT_STARTS: u32 = 2;

pub(crate) static EVENTS: Table<Event> = Table::new("event");

struct Record {
    stream: Arc<Stream>,
    position: u64,
    time: Arc<OnceLock<Instant>>,
    queries: AtomicU32,
}

impl Record {
    fn wait(&self) -> Outcome {
        self.stream.run_to(self.position)
    }
}

pub(crate) struct Event {
    is_timed: bool,
    record: Mutex<Option<Arc<Record>>>,
}

impl Event {
    fn record(&self) -> Option<Arc<Record>> {
        lock(&self.record).clone()
    }

    fn time(&self) -> Outcome<Instant> {
        let unfit = || misuse(INVALID_HANDLE, "the event has no timing, or was never recorded");
        let record = self.record().filter(|_| self.is_timed).ok_or_else(unfit)?;
        Ok(*record.time.get().ok_or(NOT_READY)?)
    }
}

exports!(
    fn cuEventCreate(out: *mut Handle, flags: c_uint) {
        require(flags < 4, "the flags are unknown")?;
        give(
            out,
            EVENTS
                .add(Event { is_timed: flags & DISABLE_TIMING == 0, record: Mutex::default() })?,
        )
    }

    fn cuEventDestroy_v2(event: Handle) {
        EVENTS.remove(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        let event = EVENTS.get(event)?;
        let stream = stream::get(stream)?;
        let time = Arc::<OnceLock<_>>::default();
        let noted = time.clone();
        let position = stream.issue_directly(move |_| {
            noted.get_or_init(Instant::now);
            Ok(())
        })?;
        *lock(&event.record) =
            Some(Arc::new(Record { stream, position, time, queries: AtomicU32::new(0) }));
        Ok(())
    }

    fn cuEventQuery(event: Handle) {
        let Some(record) = EVENTS.get(event)?.record() else { return Ok(()) };
        if record.stream.has_passed(record.position) {
            return check_sticky();
        }
        if record.queries.fetch_add(1, Relaxed) + 1 == QUERY_THAT_STARTS {
            thread::spawn(move || record.wait().is_ok());
        }
        Err(NOT_READY.into())
    }

    fn cuEventSynchronize(event: Handle) {
        EVENTS.get(event)?.record().map_or(Ok(()), |record| record.wait())
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) {
        require(flags == 0, "the flags are unknown")?;
        let stream = stream::get(stream)?;
        let record = EVENTS.of_any_context(event)?.1.record();
        stream.issue_directly(move |_| record.as_deref().map_or(Ok(()), Record::wait)).map(drop)
    }

    fn cuEventElapsedTime(out: *mut f32, start: Handle, end: Handle) {
        let start = EVENTS.get(start)?.time()?;
        let end = EVENTS.get(end)?.time()?;
        give(out, 1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    }
);
