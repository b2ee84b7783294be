//! Ends its process in the named way, with work in flight on a backend: `return`, `exit`, `panic`
//! or `forget`. With `survey` it only lists the backends, and aborts if any of them panics.

use hal_core::{Grid, Result};

fn main() -> Result<()> {
    let [way, backend] = [1, 2].map(|index| std::env::args().nth(index).unwrap_or_default());
    if way == "survey" {
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        println!("{}", hal_tests::backends().survey());
        return Ok(());
    }
    let device = hal_tests::backends().open(&backend)?;
    let (queue, kernel, x) =
        (device.create_queue()?, hal_tests::affine(&device)?, device.zeros::<u32>(1 << 16)?);
    (0..20).try_for_each(|_| queue.launch(&kernel, Grid::threads(x.len()), (&x, [3u32, 1])))?;
    let read = queue.read_async(&x)?;
    // This starts the watcher thread too.
    let _ = read.event().wait_timeout(std::time::Duration::from_nanos(1))?;
    match &*way {
        "exit" => std::process::exit(0),
        "panic" => std::panic::resume_unwind(Box::new("on purpose")),
        "forget" => std::mem::forget(read),
        _ => {}
    }
    Ok(())
}
