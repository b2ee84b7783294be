//! The order is the standard library's, on every backend, in every variant and at every subgroup size.

use std::cmp::Ordering;

use hal_core::{Device, ErrorKind, Pod, Result, bytemuck};
use hal_sort::{Choice, Key, Sorter};
use hal_test_support::{quick_or_long, seeds};
use hal_tests::{checking_devices, sanitizer};

/// The keys of a workgroup, by variant.
const TILES: [(&str, usize); 5] =
    [("large", 7680), ("medium", 3840), ("cpu", 8192), ("narrow", 2048), ("plain", 1536)];

fn tile_of(sorter: &Sorter) -> usize {
    TILES.iter().find(|(name, _)| *name == sorter.variant()).map_or(0, |&(_, tile)| tile)
}

fn check<K: Key>(
    sorter: &Sorter,
    device: &Device,
    keys: &[K],
    order: impl Fn(&K, &K) -> Ordering,
) -> Result<()> {
    let queue = device.queue();
    let mut expected: Vec<u32> = (0..keys.len() as u32).collect();
    let alone = device.upload(keys)?;
    let paired = device.upload(keys)?;
    let indices = device.upload(&expected)?;
    sorter.sort(&queue, &alone)?;
    sorter.sort_pairs(&queue, &paired, &indices)?;
    expected.sort_by(|&a, &b| order(&keys[a as usize], &keys[b as usize]));
    let what = format!(
        "{} of {} by {} on {device:?}",
        keys.len(),
        std::any::type_name::<K>(),
        sorter.variant()
    );
    assert!(queue.read(&indices)? == expected, "the values of {what}");
    let expected: Vec<K> = expected.into_iter().map(|index| keys[index as usize]).collect();
    for sorted in [alone, paired] {
        assert!(
            queue.read(&sorted.as_bytes())? == bytemuck::cast_slice::<K, u8>(&expected),
            "the keys of {what}"
        );
    }
    Ok(())
}

/// Keys whose every word has been masked.
fn random<K: Pod>(count: usize, mask: u32) -> Vec<K> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let mut keys = vec![K::zeroed(); count];
    bytemuck::cast_slice_mut::<K, u32>(&mut keys).fill_with(|| random.u32(..) & mask);
    keys
}

fn check_sizes(sorter: &Sorter, device: &Device) -> Result<()> {
    let tile = tile_of(sorter);
    for count in [0, 1, 2, tile - 1, tile, tile + 1] {
        check::<u32>(sorter, device, &random(count, !0), Ord::cmp)?;
    }
    check::<u32>(sorter, device, &vec![u32::MAX; 2 * tile + 1], Ord::cmp)
}

#[test]
fn every_size_type_and_order() -> Result<()> {
    for device in checking_devices() {
        let sorter = Sorter::new(&device)?;
        check_sizes(&sorter, &device)?;
        let count = tile_of(&sorter) + 500;
        let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN];
        let singles = [&random(count, !0)[..], &special].concat();
        let doubles = [&random(count, 0x8010_0003)[..], &special.map(f64::from)].concat();
        check::<i32>(&sorter, &device, &random(count, 0x8000_0f01), Ord::cmp)?;
        check(&sorter, &device, &singles, f32::total_cmp)?;
        check::<u64>(&sorter, &device, &random(count, !0), Ord::cmp)?;
        check(&sorter, &device, &doubles, f64::total_cmp)?;

        let descending = sorter.descending();
        check::<i64>(&descending, &device, &random(900, 0x8000_0101), |a, b| b.cmp(a))?;
        check(&descending, &device, &singles[count - 900..], |a, b| b.total_cmp(a))?;
        check(&descending, &device, &doubles[count - 900..], |a, b| b.total_cmp(a))?;

        for seed in seeds(0..quick_or_long(3, 30)) {
            let mut dice = fastrand::Rng::with_seed(seed);
            let end = dice.u32(..=64);
            let start = dice.u32(end.saturating_sub(26)..=end);
            let field = |key: &u64| (u128::from(*key) % (1 << end)) >> start;
            let keys = random(dice.usize(..count), !0);
            check(&sorter.bits(start..end), &device, &keys, |a, b| field(a).cmp(&field(b)))?;
        }
        check::<i32>(&sorter.bits(23..32), &device, &random(900, !0), |a, b| {
            (a >> 23).cmp(&(b >> 23))
        })?;
    }
    Ok(())
}

#[test]
fn every_subgroup_size_and_none() -> Result<()> {
    for device in checking_devices() {
        let mut sorters = vec![Sorter::without_subgroups(&device)?];
        for size in device.subgroup_sizes() {
            let sorter = sorters.push_mut(Sorter::with_subgroup_size(&device, size)?);
            assert_eq!(sorter.variant() == "plain", size < 8, "{size} lanes on {device:?}");
        }
        for sorter in sorters {
            check::<u32>(&sorter, &device, &random(3 * tile_of(&sorter) - 1, !0), Ord::cmp)?;
        }
    }
    Ok(())
}

#[test]
fn every_variant_is_right_under_the_sanitizer() -> Result<()> {
    let Some(device) = sanitizer(90) else { return Ok(()) };
    assert_eq!(Sorter::new(&device)?.variant(), "large");
    for name in ["medium", "narrow", "plain"] {
        check_sizes(&Sorter::with_choice(&device, Choice::Named(name))?, &device)?;
    }
    Ok(())
}

/// Its teams of 32 do not fit lavapipe's subgroups, so it ranks wrongly there.
#[test]
fn a_variant_that_is_wrong_on_a_device_is_refused() {
    let narrow =
        hal_tests::device("vulkan").filter(|device| device.limits().max_subgroup_size < 32);
    if let Some(device) =
        hal_test_support::found("narrow subgroups", narrow.ok_or("no device has them"))
    {
        let error = Sorter::with_choice(&device, Choice::Named("medium")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    }
}

#[test]
fn many_tiles_from_two_threads_share_one_scratch() -> Result<()> {
    for device in ["vulkan", "opencl"].into_iter().filter_map(hal_tests::device) {
        let sorter = Sorter::new(&device)?;
        let sort = |count| check::<u32>(&sorter, &device, &random(count, !0), Ord::cmp);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| sort(200_000));
            sort(300_001).and(other.join().unwrap())
        })?;
        let tiles = 300_001usize.div_ceil(tile_of(&sorter)) as u64;
        assert!(sorter.scratch().bytes() <= 8 * 300_001 + 1024 * (tiles + 5));
    }
    Ok(())
}

#[test]
fn a_recording_sorts_any_view_again_and_leaves_its_neighbours() -> Result<()> {
    for device in checking_devices() {
        let sorter = Sorter::new(&device)?;
        let arena = device.zeros::<u32>(11)?;
        let queue = device.queue();
        let keys = arena.slice(1..4)?;
        let values = arena.slice(4..10)?.cast::<[u32; 2]>()?;
        let recording = device.record(|commands| sorter.sort_pairs(commands, &keys, &values))?;
        for (given, sorted) in [
            ([9, 3, 1, 2, 30, 31, 10, 11, 20, 21, 0], [9, 1, 2, 3, 10, 11, 20, 21, 30, 31, 0]),
            ([9, 5, 5, 4, 1, 2, 3, 4, 5, 6, 0], [9, 4, 5, 5, 5, 6, 1, 2, 3, 4, 0]),
        ] {
            queue.write(&arena, &given)?;
            queue.replay(&recording)?;
            assert_eq!(queue.read(&arena)?, sorted);
        }

        let before = queue.read(&arena)?;
        let refused = [
            sorter.sort_pairs(&queue, &keys, &arena.slice(4..)?),
            sorter.sort_pairs(&queue, &keys, &arena.slice(3..6)?),
            sorter.descending().bits(8..33).sort(&queue, &keys),
        ];
        assert!(
            refused
                .iter()
                .all(|it| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::InvalidArgument))
        );
        assert_eq!(queue.read(&arena)?, before);
    }
    Ok(())
}
