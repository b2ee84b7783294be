//! `DeviceInfo` and the descriptors: each rule, and the order in which they apply.

#![allow(clippy::unwrap_used)]

use hal_core::ErrorKind::{Incompatible, InvalidArgument, ResourceLimit, Unsupported};
use hal_core::MemoryDomain::{Device, Host, Shared};
use hal_core::*;

const INFO: DeviceInfo = DeviceInfo {
    identity: DeviceIdentity {
        uuid: [0; 16],
        class: AcceleratorClass::new(900),
        vendor_id: 0,
        device_id: 0,
    },
    capabilities: Capabilities::DEVICE_LOCAL_MEMORY,
    limits: DeviceLimits {
        max_contexts: 1,
        max_buffers_per_context: 1,
        max_programs_per_context: 1,
        max_queues_per_context: 1,
        max_events_per_context: 1,
        max_bindings_per_submission: 1,
        max_buffer_bytes: 100,
        max_artifact_bytes: 1,
    },
};
const _: () = assert!(INFO.validate().is_ok());

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

fn with_bits(bits: u64) -> DeviceInfo {
    DeviceInfo { capabilities: Capabilities::from_bits_retain(bits), ..INFO }
}

fn desc(bytes: u64, domain: MemoryDomain, usage: BufferUsage) -> BufferDesc {
    BufferDesc::new(bytes, 8, domain, usage).unwrap()
}

#[test]
fn capabilities_are_judged_before_limits() {
    use DeviceInfoError::*;
    for (bits, expected) in [
        (0x08, Err(ReservedCapabilities)),
        (0x11, Err(ReservedCapabilities)),
        (0x44, Err(MissingMemoryDomain)),
        (0x20, Ok(())),
        (1 << 63 | 1, Ok(())),
    ] {
        let mut info = with_bits(bits);
        assert_eq!(info.validate(), expected, "{bits:#x}");
        info.limits.max_contexts = 0;
        assert_eq!(info.validate(), expected.and(Err(ZeroLimit)), "{bits:#x}");
    }
    assert_eq!((Capabilities::MEMORY_DOMAINS.bits(), Capabilities::RESERVED.bits()), (0x23, 0x18));
}

#[test]
fn every_limit_must_be_above_zero() {
    macro_rules! each {
        ($($field:ident)*) => {$(
            assert_eq!(DeviceInfo { limits: DeviceLimits { $field: 0, ..INFO.limits }, ..INFO }.validate(), Err(DeviceInfoError::ZeroLimit));
        )*};
    }
    each!(max_contexts max_buffers_per_context max_programs_per_context max_queues_per_context);
    each!(max_events_per_context max_bindings_per_submission max_buffer_bytes max_artifact_bytes);
}

#[test]
fn flags_and_cancellation_are_unsupported() {
    for (bits, expected) in [(0, None), (1, Some(Unsupported)), (1 << 31, Some(Unsupported))] {
        assert_eq!(
            kind(
                INFO.validate_context_desc(ContextDesc::new(ContextFlags::from_bits_retain(bits)))
            ),
            expected
        );
        assert_eq!(
            kind(INFO.validate_queue_desc(QueueDesc::new(QueueFlags::from_bits_retain(bits)))),
            expected
        );
    }
    assert_eq!(
        [2, 6].map(|bits| kind(with_bits(bits).validate_event_cancellation())),
        [Some(Unsupported), None]
    );
}

#[test]
fn a_request_is_judged_by_size_then_domain_then_result() {
    let all = BufferUsage::all();
    let actual = BufferInfo::new(desc(100, Device, all), 128, 8, BufferProperties::all()).unwrap();
    for (bytes, domain, expected) in [
        (100, Device, None),
        (101, Device, Some(ResourceLimit)),
        (101, Host, Some(ResourceLimit)),
        (1, Shared, Some(Unsupported)),
    ] {
        assert_eq!(kind(INFO.validate_buffer_desc(desc(bytes, domain, all))), expected);
        assert_eq!(kind(INFO.validate_buffer_info(desc(bytes, domain, all), actual)), expected);
    }
    for other in [
        desc(99, Device, all),
        desc(100, Device, BufferUsage::PROGRAM_INPUT),
        BufferDesc::new(100, 4, Device, all).unwrap(),
    ] {
        assert_eq!(kind(INFO.validate_buffer_info(other, actual)), Some(Incompatible));
    }
}

#[test]
fn a_descriptor_must_be_well_formed() {
    for (bytes, alignment, usage) in [(0, 1, 1), (1, 0, 1), (1, 3, 1), (1, 1, 0), (1, 1, 33)] {
        assert_eq!(
            kind(BufferDesc::new(bytes, alignment, Host, BufferUsage::from_bits_retain(usage))),
            Some(InvalidArgument)
        );
    }
    assert_eq!(
        [0, 1, 2, 3, 4].map(|byte| MemoryDomain::try_from(byte).ok()),
        [None, Some(Host), Some(Device), Some(Shared), None]
    );
    assert_eq!(
        [0, 3, 4].map(|byte| AccessMode::try_from(byte).ok()),
        [None, Some(AccessMode::ReadWrite), None]
    );
}

#[test]
fn an_allocation_must_cover_its_request() {
    let copy = BufferUsage::TRANSFER_SOURCE;
    let run = BufferUsage::PROGRAM_OUTPUT;
    let table = [
        (Host, copy, 0, 3, 1, Some(InvalidArgument)),
        (Host, copy, 9, 0, 1, Some(InvalidArgument)),
        (Host, copy, 9, 8, 9, Some(InvalidArgument)),
        (Host, copy, 9, 8, 1, Some(Incompatible)),
        (Host, copy, 10, 4, 1, Some(Incompatible)),
        (Host, copy, 10, 12, 1, Some(Incompatible)),
        (Host, copy, 10, 8, 6, Some(Incompatible)),
        (Device, copy, 10, 8, 5, Some(Incompatible)),
        (Shared, copy, 10, 8, 3, Some(Incompatible)),
        (Shared, copy, 10, 8, 6, Some(Incompatible)),
        (Device, run, 10, 8, 2, Some(Incompatible)),
        (Host, copy, 10, 8, 1, None),
        (Shared, copy, 11, 16, 5, None),
        (Device, run, 10, 8, 7, None),
    ];
    for row @ (domain, usage, bytes, alignment, properties, expected) in table {
        let info = BufferInfo::new(
            desc(10, domain, usage),
            bytes,
            alignment,
            BufferProperties::from_bits_retain(properties),
        );
        assert_eq!(kind(info), expected, "{row:?}");
    }
}

#[test]
fn input_and_output_together_do_not_allow_both() {
    let allowed = |usage: BufferUsage| {
        [AccessMode::Read, AccessMode::Write, AccessMode::ReadWrite]
            .map(|mode| usage.allows_access(mode))
    };
    assert_eq!(allowed(BufferUsage::PROGRAM_INPUT), [true, false, false]);
    assert_eq!(
        allowed(BufferUsage::PROGRAM_INPUT | BufferUsage::PROGRAM_OUTPUT),
        [true, true, false]
    );
    assert_eq!(allowed(BufferUsage::MUTABLE_STATE), [true; 3]);
}

#[test]
fn handles_can_be_shared_between_threads() {
    fn shared<T: Send + Sync + Clone + 'static>() {}
    shared::<(
        Adapter,
        hal_core::Device,
        Queue,
        Buffer<f32>,
        Program,
        Kernel,
        NativeProgram,
        NativeKernel,
        Event,
        Recording,
        BackendError,
    )>();
}
