//! Runs the SPIR-V kernel `main` from standard input on one zeroed word, and prints that.

use std::error::Error;
use std::io::{Read, stdin};

use hal_vulkan::hal_core::{Backends, Code, Format, Grid};

fn main() -> Result<(), Box<dyn Error>> {
    let mut spirv = Vec::new();
    stdin().read_to_end(&mut spirv)?;
    let device = Backends::new().with(hal_vulkan::Vulkan).open("vulkan")?;
    let queue = device.queue();
    let word = device.zeros::<u32>(1)?;
    // SAFETY: the benchmark gives it a valid kernel, which touches that word alone.
    unsafe {
        let kernel = device.load(&Code::new(Format::SpirV, spirv))?.kernel("main")?;
        queue.launch_native(&kernel, Grid::groups(1), &word)?;
    }
    println!("{}", queue.read(&word)?[0]);
    Ok(())
}
