//! Showing what kernels print. [`PrintFormat`] describes the log that they write.

use std::collections::HashMap;
use std::io::{Write, stdout};
use std::sync::Arc;

use fish_printf::locale::C_LOCALE;
use fish_printf::{Arg, sprintf_locale};

use super::buffer::{Buffer, BufferOptions};
use super::device::Device;
use super::support::lock;
use crate::contract::artifact::PrintFormat;
use crate::{Result, Scalar};

const LOG_BYTES: u64 = 1 << 20;
const HEADER_WORDS: usize = 2;

impl Device {
    /// Gives each line of `debugPrintf` to `printer`, and not to standard output.
    ///
    /// Lines appear when a queue, an event or the device is waited for, and when a buffer is read. Between two
    /// of those, 1 MiB of arguments is kept. A last line says how many did not fit.
    ///
    /// ```
    /// # let device = hal_core::Backends::new().with(hal_ptx_sim::Sim).open("sim")?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// device.set_printer(move |line| _ = sender.send(line.to_owned()));
    /// let greet = hal_wgsl::compile(&device, r#"
    ///     enable debug_printf;
    ///     @compute @workgroup_size(1)
    ///     fn greet() { debugPrintf("%u and %.1f", 1u, vec2(0.5, 2)); }"#)?.kernel("greet")?;
    /// device.queue().launch(&greet, hal_core::Grid::groups(1), ())?;
    /// device.wait()?;
    /// assert_eq!(lines.try_iter().collect::<Vec<_>>(), ["1 and 0.5, 2.0"]);
    /// # Ok::<(), hal_core::BackendError>(())
    /// ```
    pub fn set_printer(&self, printer: impl Fn(&str) + Send + Sync + 'static) {
        *lock(&self.shared.log.printer) = Some(Arc::new(printer));
    }

    pub(crate) fn add_print_formats(&self, formats: &[PrintFormat]) {
        let by_id = formats.iter().map(|format| (format.id, format.clone()));
        lock(&self.shared.log.formats).extend(by_id);
    }

    /// The log, which is made when it is first needed.
    pub(crate) fn log(&self) -> Result<Buffer<u32>> {
        let known = &self.shared.log.allocation;
        let allocation = match known.get() {
            Some(allocation) => allocation,
            None => {
                let new = self.allocate_bytes(BufferOptions::default(), LOG_BYTES, true)?;
                known.get_or_init(|| new)
            }
        };
        Ok(self.buffer_over(allocation.clone()))
    }

    #[cold]
    pub(crate) fn drain_log(&self) -> Result<()> {
        let log = self.log()?;
        let queue = self.queue();
        if queue.download(&log.slice(..HEADER_WORDS)?)? == [0; HEADER_WORDS] {
            return Ok(());
        }
        // A recording is one command, so no other thread's launch can print between the copy and the fill.
        let copy = self.zeros(log.len())?;
        queue.replay(&self.record(|it| it.copy(&log, &copy).and_then(|()| it.fill(&log, 0)))?)?;
        let words = queue.download(&copy)?;
        let lines = decode(&words, &lock(&self.shared.log.formats));
        let printer = lock(&self.shared.log.printer).clone();
        for line in &lines {
            match &printer {
                Some(printer) => printer(line),
                // As in C, output that cannot be written is no fault of the kernel's.
                None => _ = writeln!(stdout(), "{line}"),
            }
        }
        Ok(())
    }
}

/// The lines in a log.
fn decode(log: &[u32], formats: &HashMap<u64, PrintFormat>) -> Vec<String> {
    let Some((&[_, dropped], records)) = log.split_first_chunk::<HEADER_WORDS>() else {
        return Vec::new();
    };
    let mut words = Words(records);
    let mut lines = Vec::new();
    // The zeros after the last record are no format's id.
    while let Some(format) = words.take_long().and_then(|id| formats.get(&id)) {
        lines.extend(words.take_line(format));
    }
    if dropped > 0 {
        lines.push(format!(
            "debugPrintf: the log of {LOG_BYTES} bytes overflowed, and {dropped} more lines were dropped"
        ));
    }
    lines
}

/// The part of a log that is still to be read.
struct Words<'a>(&'a [u32]);

impl Words<'_> {
    fn take(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    fn take_long(&mut self) -> Option<u64> {
        Some(u64::from(self.take()?) | u64::from(self.take()?) << 32)
    }

    fn take_argument(&mut self, scalar: Scalar) -> Option<Arg<'static>> {
        Some(match scalar {
            Scalar::I32 => Arg::SInt(self.take()?.cast_signed().into(), 32),
            Scalar::I64 => Arg::SInt(self.take_long()?.cast_signed(), 64),
            Scalar::U64 => Arg::UInt(self.take_long()?),
            Scalar::F32 => Arg::Float(f32::from_bits(self.take()?).into()),
            Scalar::F64 => Arg::Float(f64::from_bits(self.take_long()?)),
            _ => Arg::UInt(self.take()?.into()),
        })
    }

    fn take_line(&mut self, format: &PrintFormat) -> Option<String> {
        let arguments = format.arguments.iter().map(|&scalar| self.take_argument(scalar));
        let mut arguments: Vec<_> = arguments.collect::<Option<_>>()?;
        let mut line = String::new();
        // Each call prints a line, whether or not its format ends one.
        let text = format.text.strip_suffix('\n').unwrap_or(&format.text);
        let outcome = sprintf_locale(&mut line, text, &C_LOCALE, &mut arguments);
        Some(outcome.map_or_else(|_| text.to_owned(), |_| line))
    }
}
