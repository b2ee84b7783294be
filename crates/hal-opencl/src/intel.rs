//! What Intel's runtime for CPUs needs changed in the OpenCL C that WGSL becomes.

use crate::info::OpenClDeviceInfo;

/// Its vectorizer turns a loop's sum of floats into several, with no option that allows that. Only this pragma stops it.
const LOOPS_IN_ORDER: &str = "#define for _Pragma(\"clang loop vectorize(disable)\") for\n";

/// Of Intel's drivers, only that for CPUs takes a hint on the length of its vectors.
fn is_cpu_runtime(info: &OpenClDeviceInfo) -> bool {
    info.has_extension("cl_intel_vec_len_hint")
}

/// `options` are those that the text is compiled with.
pub(crate) fn keep_sums_in_order(info: &OpenClDeviceInfo, text: &mut String, options: &[String]) {
    let may_reassociate = options.iter().any(|option| option == "-cl-unsafe-math-optimizations");
    let has_floats = || text.contains("float") || text.contains("double");
    if is_cpu_runtime(info) && !may_reassociate && has_floats() {
        text.insert_str(0, LOOPS_IN_ORDER);
    }
}
