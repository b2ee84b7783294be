//! `debugPrintf`.

use std::sync::mpsc::{self, Receiver};

use hal_core::ErrorKind::InvalidArgument;
use hal_core::{Bundle, Device, Features, Grid, KernelOptions};
use hal_wgsl::{Bundler, Module};

use crate::cases::Need;
use crate::check::{Checked, equal, refused, same};
use crate::context::Context;

cases! {
    numbers_are_formatted_as_in_c;
    wide_and_narrow_numbers_keep_their_bits if Need::Features(Features::F16.union(Features::F64).union(Features::I64));
    every_kind_of_launch_prints;
    a_full_log_says_what_it_dropped;
    printing_that_is_turned_off_takes_no_log;
}

/// A device of its own, since it keeps its log, and the lines that it prints.
struct Printing {
    device: Device,
    lines: Receiver<String>,
}

impl Printing {
    fn new(cx: &Context) -> Checked<Self> {
        let device = cx.device.adapter().open()?;
        let (sender, lines) = mpsc::channel();
        device.set_printer(move |line| _ = sender.send(line.to_owned()));
        Ok(Self { device, lines })
    }

    fn take(&self) -> Vec<String> {
        self.lines.try_iter().collect()
    }

    /// The lines of some statements, which so many groups of 64 threads run with their `id`.
    fn run(&self, body: &str, groups: u32) -> Checked<Vec<String>> {
        let f16 = if body.contains("f16") { "enable f16;" } else { "" };
        let source = format!(
            "enable debug_printf; {f16}
             @compute @workgroup_size(64) fn main(@builtin(global_invocation_index) id: u32) {{ {body} }}"
        );
        let kernel = hal_wgsl::compile(&self.device, &source)?.kernel("main")?;
        self.device.queue().launch(&kernel, Grid::groups(groups), ())?;
        self.device.wait()?;
        Ok(self.take())
    }
}

fn numbers_are_formatted_as_in_c(cx: &Context) -> Checked {
    let body = r#"if id == 3 {
        debugPrintf("%u|%4d|%-3d|%04x|%X|%d%%\n", id, -i32(id), 7, 255u * id, -i32(id), id > 1);
        debugPrintf("%.2f %e %g [%v2u] [%.1f]", f32(id) / 4, 1500.0, 0.5, vec2(id, 4), vec3(1, 2, f32(id)));
        debugPrintf("*/ \"); é \\ #include");
    }"#;
    let expected = [
        "3|  -3|7  |02fd|FFFFFFFD|1%",
        "0.75 1.500000e+03 0.5 [3, 4] [1.0, 2.0, 3.0]",
        r#"*/ "); é \ #include"#,
    ];
    same(&Printing::new(cx)?.run(body, 1)?, &expected.map(String::from))
}

fn wide_and_narrow_numbers_keep_their_bits(cx: &Context) -> Checked {
    let body = r#"if id == 3 { debugPrintf("%d %lx %.12f %g", -(i64(id) << 40), u64(id) << 62, f64(id) / 9, f16(id) / 2); }"#;
    let expected = "-3298534883328 c000000000000000 0.333333333333 1.5";
    same(&Printing::new(cx)?.run(body, 1)?, &[expected.to_owned()])
}

const ECHO: &str = r#"
    enable debug_printf;
    override IS_ON = true;
    @group(0) @binding(0) var<storage> x: array<u32>;
    fn echo() { if IS_ON { debugPrintf("x is %u", x[0]); } }
    @compute @workgroup_size(1) fn main() { echo(); }"#;

fn every_kind_of_launch_prints(cx: &Context) -> Checked {
    let printing = Printing::new(cx)?;
    let device = &printing.device;
    let compiled = hal_wgsl::compile(device, ECHO)?.kernel("main")?;
    let bytes = Bundler::new(Module::parse("echo.wgsl", ECHO)?).to_bytes()?;
    // SAFETY: it is a bundle.
    let kernel = unsafe { Bundle::from_bytes(&bytes) }.program(device)?.kernel("main")?;
    equal(kernel.signature().params.len(), 1)?;
    let queue = device.create_queue()?;
    let x = device.upload(&[1u32, 1, 1])?;
    let once = Grid::groups(1);
    refused(queue.launch(&kernel, once, (&x, &x)), InvalidArgument, "takes 1 arguments, not 2")?;

    queue.launch(&compiled, once, &x)?;
    queue.launch_indirect(&kernel, &x, Grid::groups(3), &x)?;
    queue.read(&x)?;
    same(&printing.take(), &["x is 1", "x is 1"].map(String::from))?;

    let recording = device.record(|commands| commands.launch(&kernel, once, &x))?;
    drop(kernel);
    for value in [2, 3] {
        queue.fill(&x, value)?;
        queue.replay(&recording)?;
    }
    queue.event()?.wait()?;
    same(&printing.take(), &["x is 2", "x is 3"].map(String::from))?;
    queue.wait()?;
    same(&printing.take(), &[])
}

fn a_full_log_says_what_it_dropped(cx: &Context) -> Checked {
    const THREADS: usize = 15_040;

    let printing = Printing::new(cx)?;
    let body = r#"let v = vec4(id); debugPrintf("%u %u %u %u", v, v, v, v);"#;
    let mut lines = printing.run(body, THREADS as u32 / 64)?;
    let notice = lines.pop().unwrap_or_default();
    check!(
        notice.contains(&format!(" {} more lines", THREADS - lines.len())),
        "the last line is `{notice}`"
    );
    // A record has two words for its format, and the log two for its counts.
    equal(lines.len(), ((1 << 18) - 2) / 18)?;
    for line in &lines {
        let mut numbers: Vec<_> = line.split([',', ' ']).filter(|it| !it.is_empty()).collect();
        numbers.dedup();
        check!(numbers.len() == 1, "the line `{line}` mixes threads");
    }
    same(&printing.run(r#"if id == 0 { debugPrintf("again"); }"#, 1)?, &["again".to_owned()])
}

fn printing_that_is_turned_off_takes_no_log(cx: &Context) -> Checked {
    let options = KernelOptions::new().set("IS_ON", false);
    let kernel = hal_wgsl::compile(&cx.device, ECHO)?.kernel_with("main", &options)?;
    cx.queue.launch(&kernel, Grid::groups(1), &cx.zeros(1)?)?;
    cx.device.wait()?;
    equal(cx.device.resource_usage().used_bytes, 0)
}
