//! A PTX module of any size, made of the kernels that `hal-ptx` is tested on.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// Each kernel that stands on its own, from just after `.entry `.
fn kernels() -> Result<Vec<String>> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/hal-ptx/tests/data");
    let files = ["compiled/p_gemm_O3_sm_80.ptx", "compiled/n_mma_O3_sm_80.ptx", "twins/mended.ptx"];
    let mut kernels = Vec::new();
    for file in files {
        let text = fs::read_to_string(data.join(file))?;
        let bodies = text
            .split(".visible .entry ")
            .skip(1)
            .filter_map(|rest| Some(&rest[..rest.rfind("\n}\n")? + 3]));
        let stands_alone = |body: &&str| {
            let module = format!("{HEADER}.entry {body}");
            hal_ptx::PtxAnalyzer::new().analyze(&module).is_valid() && !body.contains(".func")
        };
        kernels.extend(bodies.filter(stands_alone).map(str::to_owned));
    }
    Ok(kernels)
}

const HEADER: &str = ".version 9.5\n.target sm_80\n.address_size 64\n";

/// A valid module of just over `bytes`.
pub fn module(bytes: usize) -> Result<String> {
    let mut module = HEADER.to_owned();
    for (index, kernel) in kernels()?.iter().cycle().enumerate() {
        if module.len() >= bytes {
            break;
        }
        module += &format!(".visible .entry copy{index}_{kernel}");
    }
    Ok(module)
}
