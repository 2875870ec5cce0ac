//! Descriptors, and the attributes that each kind takes.

use std::collections::BTreeMap;

use super::engines::ranked;
use super::finalize::Meaning;
use super::{Objects, Result, Status, call};
use crate::api::Out;
use crate::driver::Handle;
use crate::finding::require;
use crate::refusal::LibraryStatus;

/// `cudnnBackendDescriptorType_t`
pub(super) mod kind {
    pub const CONVOLUTION: u32 = 1;
    pub const ENGINE: u32 = 2;
    pub const CONFIGURATION: u32 = 3;
    pub const HEURISTIC: u32 = 4;
    pub const PLAN: u32 = 5;
    pub const FORWARD: u32 = 10;
    pub const BACKWARD_FILTER: u32 = 11;
    pub const BACKWARD_DATA: u32 = 12;
    pub const GRAPH: u32 = 15;
    pub const PACK: u32 = 16;
    pub const TENSOR: u32 = 17;
}

// `cudnnBackendAttributeType_t`
const HANDLE: u32 = 0;
const DATA_TYPE: u32 = 1;
const INT64: u32 = 3;
const FLOAT: u32 = 4;
const DOUBLE: u32 = 5;
const POINTER: u32 = 6;
const CONVOLUTION_MODE: u32 = 7;
const HEURISTIC_MODE: u32 = 8;
const NOTE: u32 = 11;
const DESCRIPTOR: u32 = 15;

/// `CUDNN_DIM_MAX`
const AXES: i64 = 8;

/// The types that an attribute can be set with, and its most elements.
fn schema(of: u32, attribute: u32) -> Option<(&'static [u32], i64)> {
    use kind::*;
    Some(match (of, attribute) {
        (CONVOLUTION, 100) | (TENSOR, 901) => (&[DATA_TYPE], 1),
        (CONVOLUTION, 101) => (&[CONVOLUTION_MODE], 1),
        (CONVOLUTION, 102..=105) | (TENSOR, 902 | 903) => (&[INT64], AXES),
        (CONVOLUTION, 106) | (TENSOR, 900 | 906) => (&[INT64], 1),
        (HEURISTIC, 200) => (&[HEURISTIC_MODE], 1),
        (PLAN, 400) | (GRAPH, 800) => (&[HANDLE], 1),
        (FORWARD, 700 | 701) | (BACKWARD_DATA, 706 | 707) | (BACKWARD_FILTER, 712 | 713) => {
            (&[FLOAT, DOUBLE], 1)
        }
        (FORWARD, 702..=705) | (BACKWARD_DATA, 708..=711) | (BACKWARD_FILTER, 714..=717) => {
            (&[DESCRIPTOR], 1)
        }
        (HEURISTIC, 201) | (PLAN, 401) | (GRAPH, 801) => (&[DESCRIPTOR], 1),
        (PACK, 1000) => (&[INT64], 3),
        (PACK, 1001) => (&[POINTER], 3),
        (PACK, 1003) => (&[POINTER], 1),
        _ => return None,
    })
}

#[derive(Clone)]
pub(super) struct Descriptor {
    pub kind: u32,
    /// A float is held as the bits of an `f64`.
    attributes: BTreeMap<u32, Vec<i64>>,
    /// Present once it is finalised.
    pub meaning: Option<Meaning>,
}

impl Descriptor {
    pub fn all(&self, attribute: u32) -> Result<&[i64]> {
        let missing = || Status::BadParam.because(format!("attribute {attribute} is required"));
        Ok(self.attributes.get(&attribute).ok_or_else(missing)?)
    }

    pub fn one(&self, attribute: u32) -> Result<i64> {
        Ok(self.all(attribute)?[0])
    }
}

impl Objects {
    pub(super) fn meaning(&mut self, handle: Handle) -> Result<Meaning> {
        let meaning = self.descriptors.get(handle)?.meaning.clone();
        meaning.ok_or_else(|| Status::BadParam.because("the descriptor is not finalised"))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendCreateDescriptor(kind: u32, out: Out<Handle>) -> Status {
    call("cudnnBackendCreateDescriptor", |driver| {
        let is_known = matches!(kind, 1..=5 | 10..=12 | 15..=17);
        require!(is_known, Status::NotSupported, "unknown kind {kind}");
        Ok(out.set(driver.dnn.descriptors.add(Descriptor {
            kind,
            attributes: BTreeMap::new(),
            meaning: None,
        }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendDestroyDescriptor(handle: Handle) -> Status {
    call("cudnnBackendDestroyDescriptor", |driver| {
        Ok(driver.dnn.descriptors.remove(handle)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendSetAttribute(
    handle: Handle,
    attribute: u32,
    ty: u32,
    count: i64,
    first: *const u8,
) -> Status {
    call("cudnnBackendSetAttribute", |driver| {
        let descriptor = driver.dnn.descriptors.get(handle)?;
        require!(
            descriptor.meaning.is_none(),
            Status::NotInitialized,
            "the descriptor is finalised"
        );
        let unknown = || Status::NotSupported.because(format!("unknown attribute {attribute}"));
        let (types, most) = schema(descriptor.kind, attribute).ok_or_else(unknown)?;
        require!(
            types.contains(&ty) && (1..=most).contains(&count) && !first.is_null(),
            Status::BadParam,
            "attribute {attribute} takes 1 to {most} of type {types:?}, not {count} of type {ty}"
        );
        // SAFETY: the caller promises `count` elements of that type.
        let element = |at: usize| unsafe {
            match ty {
                FLOAT => f64::from(first.cast::<f32>().add(at).read()).to_bits() as i64,
                DATA_TYPE | CONVOLUTION_MODE | HEURISTIC_MODE => {
                    first.cast::<i32>().add(at).read().into()
                }
                _ => first.cast::<i64>().add(at).read(),
            }
        };
        descriptor
            .attributes
            .insert(attribute, (0..count as usize).map(element).collect());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendGetAttribute(
    handle: Handle,
    attribute: u32,
    ty: u32,
    room: i64,
    count: Out<i64>,
    first: *mut u8,
) -> Status {
    call("cudnnBackendGetAttribute", |driver| {
        let room = if first.is_null() {
            0
        } else {
            room.max(0) as usize
        };
        // The caller makes the descriptors that are returned.
        let fill = |objects: &mut Objects, kind, meanings: Vec<Meaning>| {
            let found = meanings.len();
            for (at, meaning) in meanings.into_iter().take(room).enumerate() {
                // SAFETY: the caller promises `room` elements.
                let blank = objects
                    .descriptors
                    .get(unsafe { first.cast::<Handle>().add(at).read() })?;
                require!(
                    blank.kind == kind && blank.meaning.is_none(),
                    Status::BadParam,
                    "element {at} is not a new descriptor of kind {kind}"
                );
                blank.meaning = Some(meaning);
            }
            Ok(found)
        };
        let found = match (driver.dnn.meaning(handle)?, attribute, ty) {
            (Meaning::Heuristic(problem, mode), 202, DESCRIPTOR) => {
                let choices = ranked(&problem, mode).map(Meaning::Configuration).collect();
                fill(&mut driver.dnn, kind::CONFIGURATION, choices)?
            }
            (Meaning::Configuration(choice), 300, DESCRIPTOR) => fill(
                &mut driver.dnn,
                kind::ENGINE,
                vec![Meaning::Engine(choice.engine)],
            )?,
            (Meaning::Engine(engine), 1303, NOTE) => {
                let notes = engine.notes;
                if room > 0 {
                    // SAFETY: the caller promises `room` elements.
                    unsafe {
                        first
                            .cast::<u32>()
                            .copy_from(notes.as_ptr(), notes.len().min(room))
                    };
                }
                notes.len()
            }
            (Meaning::Plan(choice, ..), 402, INT64) if room > 0 => {
                // SAFETY: likewise.
                unsafe { first.cast::<u64>().write(choice.engine.workspace) };
                1
            }
            _ => {
                return Err(Status::NotSupported
                    .because(format!("cannot get attribute {attribute} as type {ty}")));
            }
        };
        count.set_if_wanted(if room == 0 { found } else { found.min(room) } as i64);
        Ok(())
    })
}
