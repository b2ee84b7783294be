//! Numbers reach a kernel with their values, in its type and layout, and come back so.

use hal_core::bytemuck::cast_slice;
use hal_test_support::{succeed, tool};

use crate::numpy::python;
use crate::{Folder, fail, has};

/// Each kernel runs one thread, which doubles every element of `x`.
fn folder() -> Folder {
    let folder = Folder::new();
    let types = [
        ("f32", "f32"),
        ("i32", "i32"),
        ("u32", "u32"),
        ("f16", "f16"),
        ("vec2f", "vec2f"),
        ("vec3f", "vec3f"),
        ("vec3i", "vec3i"),
        ("vec3h", "vec3h"),
        ("vec4f", "vec4f"),
        ("mat3", "mat3x3f"),
    ];
    let kernel = |element: &str, step: &str| {
        format!(
            "enable f16;
             struct Mixed {{ at: vec3f, id: u32 }}
             @group(0) @binding(0) var<storage, read_write> x: array<{element}>;
             @compute @workgroup_size(1) fn main() {{
                 for (var i = 0u; i < arrayLength(&x); i++) {{ {step}; }}
             }}"
        )
    };
    for (name, element) in types {
        folder.write(&format!("{name}.wgsl"), kernel(element, "x[i] += x[i]"));
    }
    folder.write("atomic.wgsl", kernel("atomic<u32>", "atomicAdd(&x[i], atomicLoad(&x[i]))"));
    folder.write("mixed.wgsl", kernel("Mixed", "x[i].at *= 2; x[i].id *= 2"));
    folder.write("count3.wgsl", kernel("vec3u", "x[i] = 3 * i + vec3u(0, 1, 2)"));
    folder.write("count.wgsl", kernel("u32", "x[i] = 100 * i"));
    folder
}

fn run(folder: &Folder, kernel: &str, arguments: &str) -> std::process::Command {
    folder.hal(&format!("run {kernel}.wgsl --device sim --groups 1 {arguments}"))
}

#[test]
fn an_array_keeps_its_values_and_its_shape() {
    // The kernel, the array, and the type that the result must have.
    let table = [
        ("f32", "a / 7", "f8"),
        ("f32", "np.asfortranarray((a / 7).astype('>f8'))", "f8"),
        ("f32", "a - 5", "f4"),
        ("f32", "a > 5", "f4"),
        ("f32", "a.astype('u1')", "f4"),
        ("f32", "a.astype('f2')", "f4"),
        ("i32", "a - 5", "i8"),
        ("i32", "(a - 5).astype('>i2')", "i4"),
        ("i32", "a - 5.0", "f8"),
        ("i32", "a.astype('u8')", "i4"),
        ("u32", "a > 5", "u4"),
        ("u32", "a.astype('u1')", "u4"),
        ("u32", "a + 2**30", "i8"),
        ("atomic", "a", "i8"),
        ("f16", "a / 7", "f8"),
        ("vec2f", "a * (1 + 2j)", "c16"),
        ("vec3f", "a.astype('f4')", "f4"),
        ("vec3f", "np.asfortranarray(a / 7)", "f8"),
        ("vec3f", "a[0] / 7", "f8"),
        ("vec3i", "a.reshape(2, 2, 3) - 5", "i8"),
        ("vec3h", "a.astype('f2')", "f2"),
        ("mat3", "np.arange(18.0).reshape(2, 3, 3)", "f8"),
        ("mat3", "np.arange(18.0).reshape(2, 9)", "f8"),
    ];
    let folder = folder();
    let mut save = "a = np.arange(12).reshape(4, 3)\n".to_owned();
    let mut judge = String::new();
    for (index, (kernel, array, saved)) in table.iter().enumerate() {
        save += &format!("np.save('{index}', {array})\n");
        let seen = match *kernel {
            "f16" | "vec3h" => "f2",
            "i32" | "vec3i" => "i4",
            "u32" | "atomic" => "u4",
            "vec2f" => "c8",
            _ => "f4",
        };
        judge += &format!(
            "x, y = np.load('{index}.npy'), np.load('{index}.out.npy')\n\
             assert y.dtype == '{saved}' and np.array_equal(y, 2 * x.astype('{seen}')), ({index}, y)\n"
        );
    }
    if python(&folder, &save).is_none() {
        return;
    }
    for (index, (kernel, ..)) in table.iter().enumerate() {
        succeed(&mut run(&folder, kernel, &format!("inout={index}.npy,{index}.out.npy")));
    }
    python(&folder, &judge);
}

#[test]
fn an_output_has_the_type_and_the_shape_that_are_asked_for() {
    let folder = folder();
    let counts: Vec<u32> = (0..12).collect();
    succeed(&mut run(&folder, "count3", "out=u32:4x3:o.bin"));
    assert_eq!(folder.read("o.bin"), cast_slice::<u32, u8>(&counts));
    succeed(&mut run(&folder, "count3", "out=i64:2x3:o.csv"));
    assert_eq!(folder.read("o.csv"), b"0,1,2\n3,4,5\n");
    succeed(&mut run(&folder, "count3", "out=u32:2x4:o.csv"));
    assert_eq!(folder.read("o.csv"), b"0,1,2,0\n3,4,5,0\n");
    succeed(&mut run(&folder, "count", "out=f64:3:o.bin"));
    assert_eq!(folder.read("o.bin"), cast_slice::<f64, u8>(&[0.0, 100.0, 200.0]));
    succeed(&mut run(&folder, "count", "out=u8:3:o.csv"));
    assert_eq!(folder.read("o.csv"), b"0\n100\n200\n");
    // A raw file is the kernel's bytes, which the type only counts.
    for output in ["u8:8:o.bin", "f32:2:o.bin", "raw:f64:1:o.bin"] {
        succeed(&mut run(&folder, "count", &format!("out={output}")));
        assert_eq!(folder.read("o.bin"), cast_slice::<u32, u8>(&[0, 100]), "{output}");
    }
}

#[test]
fn what_would_change_or_be_misread_is_refused() {
    let folder = folder();
    let save = "
np.save('large', np.array([[1, 2], [2**31, 4]])); np.save('negative', np.array([0, -1], 'i4'))
np.save('odd', np.array([2**24 + 1])); np.save('half', np.array([1, 2.5])); np.save('huge', np.array([1e39]))
np.save('flat', np.ones(6, 'f4')); np.save('rows', np.ones((4, 3), 'f4')); np.save('columns', np.ones((3, 4 * 5), 'f4'))
np.save('words', np.array(['a'])); np.save('packed', np.ones(4, [('at', 'f8', 3), ('id', 'i8')]))
np.save('records', np.array([((1, 2, 3), 4)] * 2, [('at', 'f4', 3), ('id', 'u4')]))";
    if python(&folder, save).is_none() {
        return;
    }
    for (kernel, argument, cause) in [
        ("i32", "inout=large.npy,o.npy", "element [1, 0] is 2147483648, which i32 cannot hold"),
        ("u32", "inout=negative.npy,o.npy", "element [1] is -1, which u32 cannot hold"),
        ("f32", "inout=odd.npy,o.npy", "element [0] is 16777217, which f32 cannot hold"),
        ("atomic", "inout=half.npy,o.npy", "element [1] is 2.5, which u32 cannot hold"),
        ("f32", "inout=huge.npy,o.npy", "element [0] is 1e39, which f32 cannot hold"),
        ("vec3f", "inout=flat.npy,o.npy", "give it the shape N×3"),
        ("vec3f", "inout=columns.npy,o.npy", "give it the shape N×3"),
        ("vec4f", "inout=rows.npy,o.npy", "rows have 3 numbers"),
        ("u32", "inout=words.npy,o.npy", "'<U1'"),
        ("mixed", "inout=half.npy,o.npy", "struct of several types"),
        ("mixed", "inout=rows.npy,o.npy", "struct of several types"),
        ("mixed", "inout=packed.npy,o.npy", "records have 32 bytes, and the kernel's have 16"),
        ("count", "out=f32:4:o.npy", "the kernel writes u32, not f32"),
        ("count", "out=u8:4:o.npy", "element [3] is 300, which u8 cannot hold"),
    ] {
        fail(&mut run(&folder, kernel, argument), 2, cause);
        assert!(!folder.path("o.npy").exists(), "{argument}");
    }

    // Each way out that the messages offer.
    succeed(&mut run(&folder, "f32", "inout=f32:odd.npy,o.bin"));
    assert_eq!(folder.read("o.bin"), 33_554_432f32.to_le_bytes());
    succeed(&mut run(&folder, "u32", "inout=raw:negative.npy,o.bin"));
    assert_eq!(folder.read("o.bin"), cast_slice::<i32, u8>(&[0, -2]));
    succeed(&mut run(&folder, "mixed", "inout=records.npy,o.npy"));
    let saved = python(&folder, "o = np.load('o.npy'); print(o['at'][1], o['id'])");
    assert_eq!(saved.unwrap(), "[2. 4. 6.] [8 8]\n");
}

#[test]
fn a_uniform_is_converted_too() {
    let folder = Folder::new();
    folder.write(
        "turn.wgsl",
        "@group(0) @binding(0) var<uniform> m: mat3x3f;
         @group(0) @binding(1) var<uniform> v: vec3i;
         @group(0) @binding(2) var<storage, read_write> o: vec3f;
         @compute @workgroup_size(1) fn main() { o = m * vec3f(v); }",
    );
    folder.write("m.csv", "0.5,0,0\n0,0,1\n0,1,0\n");
    folder.write("v.csv", "3,-2,7\n");
    for form in ["value", "in"] {
        succeed(&mut run(
            &folder,
            "turn",
            &format!("{form}=m.csv {form}=v.csv out=f32:3:{form}.csv"),
        ));
        assert_eq!(folder.read(&format!("{form}.csv")), b"1.5\n7.0\n-2.0\n");
    }
}

#[test]
fn a_native_kernel_gets_the_type_that_it_or_the_user_names() {
    let folder = folder();
    folder.write(
        "twice.ptx",
        ".version 8.0\n.target sm_80\n.address_size 64
         .visible .entry twice(.param .u64 x) {
             .reg .u64 a; .reg .f32 v;
             ld.param.u64 a, [x]; ld.global.f32 v, [a]; add.f32 v, v, v; st.global.f32 [a], v;
         }",
    );
    folder.write("x.csv", "1.5\n");
    if python(&folder, "np.save('x', [1.5]); np.save('rows', np.arange(6).reshape(2, 3))").is_none()
    {
        return;
    }
    let ptx = |file: &str| {
        folder.hal(&format!("run twice.ptx --device sim --groups 1 --block 1 inout={file},o.csv"))
    };
    fail(&mut ptx("x.csv"), 2, "does not tell what type");
    fail(&mut ptx("x.npy"), 2, "it holds f64");
    for file in ["f32:x.csv", "f32:x.npy"] {
        succeed(&mut ptx(file));
        assert_eq!(folder.read("o.csv"), b"3.0\n");
    }

    folder.write("twice.cl", "kernel void twice(global float3 *x) { x[get_global_id(0)] *= 2; }");
    if has("opencl") {
        succeed(&mut folder.hal("run twice.cl --groups 2 --block 1 inout=rows.npy,o.csv"));
        assert_eq!(folder.read("o.csv"), b"0.0,2.0,4.0\n6.0,8.0,10.0\n");
    }

    folder.write(
        "twice.comp",
        "#version 450\nlayout(binding = 0) buffer X { ivec3 x[]; };\nvoid main() { x[gl_GlobalInvocationID.x] *= 2; }",
    );
    if let Some(mut glslang) = tool("glslangValidator").filter(|_| has("vulkan")) {
        succeed(glslang.args(["-V", "twice.comp", "-o", "twice.spv"]).current_dir(&folder.0));
        succeed(&mut folder.hal("run twice.spv --groups 2 inout=rows.npy,o.csv"));
        assert_eq!(folder.read("o.csv"), b"0,2,4\n6,8,10\n");
    }
}

#[test]
fn bf16_is_rounded_on_the_way_in_and_saved_as_what_each_format_has() {
    let folder = Folder::new();
    folder.write(
        "scale.wgsl",
        "enable narrow_types;
         @group(0) @binding(0) var<storage, read_write> x: array<bf16>;
         var<immediate> by: bf16;
         @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) { x[i] = bf16(f32(x[i]) * f32(by)); }",
    );
    folder.write("x.csv", "259.0,-0.5,1e30");
    for arguments in
        ["inout=x.csv,x.npy bf16=2", "inout=x.npy,x.bin bf16=1", "inout=x.bin,y.csv bf16=0.5"]
    {
        succeed(&mut run(&folder, "scale", arguments));
    }
    assert!(String::from_utf8_lossy(&folder.read("x.npy")).contains("<f4"));
    assert_eq!(folder.read("x.bin"), [0x02, 0x44, 0x80, 0xbf, 0xca, 0x71]);
    assert!(folder.read("y.csv").starts_with(b"260.0\n-0.5\n1.000"));
}
