//! `hal` on CUDA and HIP, and the cache of what their compilers make.

use std::fs;
use std::process::Command;

use hal_test_support::{found, succeed};

#[test]
fn compiled_source_is_cached_by_all_that_matters_and_rebuilt_when_damaged() {
    let backends =
        [("cuda", "k.cu")].into_iter().chain(cfg!(feature = "hip").then_some(("hip", "k.hip")));
    for (backend, file) in backends {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        let source = "__global__ void other() {}\n__global__ void put(int* x) { *x = VALUE; }";
        fs::write(folder.path().join(file), source).unwrap();
        let hal = |value: i32| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_hal"));
            command.args([
                "run",
                file,
                "--device",
                backend,
                "--entry",
                "put",
                "--threads",
                "1",
                "out=i32:1:x.bin",
            ]);
            command
                .arg(format!("-DVALUE={value}"))
                .env("HAL_CACHE_DIR", &cache)
                .current_dir(&folder);
            command
        };
        let first = hal(4711).output().unwrap();
        let lacks = first.status.code() == Some(3);
        if found(backend, if lacks { Err(String::from_utf8_lossy(&first.stderr)) } else { Ok(()) })
            .is_none()
        {
            continue;
        }
        let result = || fs::read(folder.path().join("x.bin")).unwrap();
        let expect = |value: i32| {
            succeed(&mut hal(value));
            assert_eq!(result(), value.to_le_bytes());
            let entries = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
            entries
                .map(|path| (fs::metadata(&path).unwrap().created().ok(), path))
                .collect::<Vec<_>>()
        };
        let entries = expect(4711);
        assert_eq!((entries.len(), &entries), (1, &expect(4711)));
        let whole = fs::read(&entries[0].1).unwrap();
        fs::write(&entries[0].1, &whole[..whole.len() / 2]).unwrap();
        expect(4711);
        assert_eq!(fs::read(&entries[0].1).unwrap().len(), whole.len());
        assert_eq!(expect(815).len(), 2);
        // A cache that cannot be written is no error.
        succeed(hal(42).env("HAL_CACHE_DIR", folder.path().join(file)));
        assert_eq!(result(), 42i32.to_le_bytes());
    }
}
