//! `hal check`.

mod human;
mod json;
mod sarif;
mod search;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hal_ptx::limits::MAX_SOURCE_BYTES;
use hal_ptx::{Category, KernelReport, PtxAnalyzer, PtxBugClass, PtxOptions, PtxValidationResult};

#[cfg(feature = "sim")]
pub(crate) use self::human::render;
use crate::extent::extent;
use crate::failure::{Failure, Result};
use crate::output::{note, print};

/// Validates PTX, and finds the races and other bugs that NVIDIA's assembler lets through.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hal check --strict --block 256 kernels/\n  hal check --explain shared-race"
)]
pub(crate) struct Options {
    /// PTX files, folders to search for .ptx files, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "explain")]
    paths: Vec<PathBuf>,
    /// Also report what may go wrong, and what is slow
    #[arg(long)]
    strict: bool,
    /// The threads in a block, for kernels whose directives allow it [default: declared or guessed]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = block)]
    block: Option<[u32; 3]>,
    /// The blocks in a cluster, for kernels that use clusters [default: declared or guessed]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = cluster)]
    cluster: Option<[u32; 3]>,
    /// Look for one category; `invalid` skips the deeper analyses
    #[arg(long, value_name = "CATEGORY", value_parser = category())]
    only: Option<Category>,
    /// Do not report this rule
    #[arg(long, value_name = "RULE", value_parser = rule, value_delimiter = ',')]
    allow: Vec<PtxBugClass>,
    /// Fail if any kernel or function is not fully analysed
    #[arg(long)]
    require_full_analysis: bool,
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
    /// Explain a rule, with a faulty and a mended example
    #[arg(long, value_name = "RULE", value_parser = rule, conflicts_with = "paths")]
    explain: Option<PtxBugClass>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Human,
    Json,
    Sarif,
}

/// Reads sizes whose product is from 1 to `max`. `limit` says so.
fn sizes_up_to(text: &str, max: u64, limit: &str) -> Result<[u32; 3], String> {
    let sizes = extent(text)?;
    let is_valid = (1..=max).contains(&sizes.into_iter().fold(1, u64::saturating_mul));
    is_valid.then(|| sizes.map(|size| size as u32)).ok_or_else(|| limit.to_owned())
}

fn block(text: &str) -> Result<[u32; 3], String> {
    sizes_up_to(text, 1024, "a block has 1 to 1024 threads")
}

fn cluster(text: &str) -> Result<[u32; 3], String> {
    sizes_up_to(text, 16, "a cluster has 1 to 16 blocks")
}

fn category() -> impl TypedValueParser<Value = Category> {
    PossibleValuesParser::new(Category::ALL.iter().map(|category| category.name())).try_map(
        |name| {
            Category::ALL
                .iter()
                .copied()
                .find(|category| category.name() == name)
                .ok_or("no such category")
        },
    )
}

fn rule(name: &str) -> Result<PtxBugClass, String> {
    name.parse().map_err(|error: hal_core::BackendError| error.detail().message.clone())
}

/// One file's result.
struct Checked {
    path: String,
    result: PtxValidationResult,
}

impl Checked {
    /// The kernels, and then the functions that were analysed by themselves.
    fn reports(&self) -> impl Iterator<Item = &KernelReport> {
        self.result.kernels.iter().chain(&self.result.functions)
    }
}

/// What was not fully analysed, such as "2 kernels and 1 function"; `None` if all was.
fn partly_analysed(files: &[Checked]) -> Option<String> {
    let is_partial = |report: &&KernelReport| report.not_analysed.is_some();
    let kernels = files.iter().flat_map(|file| &file.result.kernels).filter(is_partial).count();
    let functions = files.iter().flat_map(|file| &file.result.functions).filter(is_partial).count();
    (kernels + functions > 0).then(|| kernels_and_functions(kernels, functions))
}

fn kernels_and_functions(kernels: usize, functions: usize) -> String {
    match (kernels, functions) {
        (_, 0) => counted(kernels, "kernel"),
        (0, _) => counted(functions, "function"),
        _ => format!("{} and {}", counted(kernels, "kernel"), counted(functions, "function")),
    }
}

/// The analyzer takes a lone CR for a line end, as editors do, and `ptxas` does not.
fn warn_of_lone_cr(path: &Path, text: &[u8]) {
    let hides_code = |line: &[u8]| {
        let mut comment = line.windows(2).skip_while(|pair| pair != b"//");
        comment.any(|pair| pair[0] == b'\r' && pair[1] != b'\r')
    };
    if text.contains(&b'\r') && text.split(|&byte| byte == b'\n').any(hides_code) {
        note(format_args!(
            "warning: {}: NVIDIA's assembler ends a `//` comment only at LF, so it would skip the \
             lines that follow a CR; save the file with LF or CRLF",
            path.display()
        ));
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // One byte more lets the analyzer name its limit.
    let max_bytes = MAX_SOURCE_BYTES as u64 + 1;
    let read = if path == Path::new("-") {
        io::stdin().take(max_bytes).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| match file.metadata()?.len() {
            size if size >= max_bytes => {
                Err(io::Error::other(format!("it is above the limit of {MAX_SOURCE_BYTES} bytes")))
            }
            size => {
                bytes.reserve_exact(size as usize);
                file.take(max_bytes).read_to_end(&mut bytes)
            }
        })
    };
    read.map(|_| bytes).map_err(|error| Failure::file(path, error))
}

pub(crate) fn check(options: &Options) -> Result<()> {
    if let Some(class) = options.explain {
        return print(human::explanation(class));
    }
    if options.require_full_analysis && options.only == Some(Category::Invalid) {
        return Err(Failure::usage(
            "--only invalid skips the analysis that --require-full-analysis asks for",
        ));
    }
    // Speed findings are notes, so asking for them alone asks for notes.
    let analyzer = PtxAnalyzer { strict: options.strict || options.only == Some(Category::Speed) };
    let mut settings = PtxOptions::new();
    settings.block = options.block;
    settings.cluster = options.cluster;
    settings.only = options.only;
    settings.allowed = options.allow.clone();

    let mut checked = Vec::new();
    let mut unread = 0;
    for file in options.paths.iter().flat_map(|path| search::files(path)) {
        let outcome = file.and_then(|path| {
            let text = read(&path)?;
            warn_of_lone_cr(&path, &text);
            let result = analyzer.analyze_with(text, &settings);
            Ok(Checked { path: path.display().to_string(), result })
        });
        match outcome {
            Ok(file) => {
                if options.format == Format::Human {
                    human::print_file(&file, options.only)?;
                }
                checked.push(file);
            }
            Err(failure) => {
                unread += 1;
                note(failure);
            }
        }
    }
    match options.format {
        Format::Human if checked.is_empty() => {}
        Format::Human => print(human::summary(&checked, options.only))?,
        Format::Json => print(format_args!("{:#}", json::report(&checked)))?,
        Format::Sarif => print(format_args!("{:#}", sarif::report(&checked, unread == 0)))?,
    }
    if unread > 0 {
        return Err(Failure::usage(format_args!(
            "{} could not be checked",
            counted(unread, "path")
        )));
    }
    let faulty = checked.iter().filter(|file| !file.result.is_valid()).count();
    if faulty > 0 {
        return Err(Failure::fault(format_args!("found errors in {}", counted(faulty, "file"))));
    }
    match partly_analysed(&checked).filter(|_| options.require_full_analysis) {
        Some(partial) => Err(Failure::fault(format_args!("{partial} could not be fully analysed"))),
        None => Ok(()),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
