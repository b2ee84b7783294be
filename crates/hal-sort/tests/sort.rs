//! The order is the standard library's, on every backend and at every subgroup size.

use hal_core::{Device, ErrorKind, Result, bytemuck};
use hal_sort::{Key, Sorter};

fn devices() -> impl Iterator<Item = Device> {
    let mut sim = hal_ptx_sim::SimOptions::default();
    sim.sanitize = true;
    let sanitizing =
        hal_test_support::found("sim", hal_core::Backends::new().with(sim).open("sim"));
    ["vulkan", "opencl", "cuda", "hip"].into_iter().filter_map(hal_tests::device).chain(sanitizing)
}

fn check<K: Key>(
    sorter: &Sorter,
    device: &Device,
    bits: &[u32],
    order: fn(&K, &K) -> std::cmp::Ordering,
) -> Result<()> {
    let keys: &[K] = bytemuck::cast_slice(bits);
    let queue = device.queue();
    let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
    let alone = device.upload(keys)?;
    let paired = device.upload(keys)?;
    let indices = device.upload(&expected)?;
    sorter.sort(&queue, &alone)?;
    sorter.sort_pairs(&queue, &paired, &indices)?;
    expected.sort_by(|&a, &b| order(&keys[a as usize], &keys[b as usize]));
    assert!(queue.read(&indices)? == expected, "{} values on {device:?}", keys.len());
    let expected: Vec<_> = expected.into_iter().map(|index| bits[index as usize]).collect();
    for sorted in [alone, paired] {
        assert!(
            queue.read(&sorted.cast::<u32>()?)? == expected,
            "{} keys on {device:?}",
            keys.len()
        );
    }
    Ok(())
}

fn random(count: usize, mask: u32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.u32(..) & mask).collect()
}

#[test]
fn every_size_type_and_subgroup_size() -> Result<()> {
    for device in devices() {
        for size in device.subgroup_sizes().into_iter().map(Some).chain([None]) {
            let sorter = match size {
                Some(size) => Sorter::with_subgroup_size(&device, size)?,
                None => Sorter::without_subgroups(&device)?,
            };
            for count in [0, 1, 2, 2047, 2048, 2049] {
                check::<u32>(&sorter, &device, &random(count, !0), Ord::cmp)?;
            }
            check::<i32>(&sorter, &device, &random(5000, 0x8000_0f01), Ord::cmp)?;
            check::<u32>(&sorter, &device, &[u32::MAX; 4097], Ord::cmp)?;
            let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN]
                .map(f32::to_bits);
            check(&sorter, &device, &[&random(3000, !0)[..], &special].concat(), f32::total_cmp)?;
        }
    }
    Ok(())
}

/// Each thread of `offset` then takes several tiles.
#[test]
fn more_tiles_than_threads() -> Result<()> {
    for device in ["vulkan", "opencl"].into_iter().filter_map(hal_tests::device) {
        check::<u32>(&Sorter::new(&device)?, &device, &random(600_001, !0), Ord::cmp)?;
    }
    Ok(())
}

#[test]
fn a_recording_sorts_any_view_again_and_leaves_its_neighbours() -> Result<()> {
    for device in devices() {
        let sorter = Sorter::new(&device)?;
        let arena = device.zeros::<u32>(8)?;
        let queue = device.queue();
        let keys = arena.slice(1..4)?;
        let values = arena.slice(4..7)?;
        let recording = device.record(|commands| sorter.sort_pairs(commands, &keys, &values))?;
        for (given, sorted) in [
            ([9, 3, 1, 2, 30, 10, 20, 0], [9, 1, 2, 3, 10, 20, 30, 0]),
            ([9, 5, 5, 4, 1, 2, 3, 0], [9, 4, 5, 5, 3, 1, 2, 0]),
        ] {
            queue.write(&arena, &given)?;
            queue.replay(&recording)?;
            assert_eq!(queue.read(&arena)?, sorted);
        }
        for wrong in [arena.slice(4..)?, arena.slice(3..6)?] {
            assert_eq!(
                sorter.sort_pairs(&queue, &keys, &wrong).map_err(|it| it.kind()),
                Err(ErrorKind::InvalidArgument)
            );
        }
    }
    Ok(())
}
