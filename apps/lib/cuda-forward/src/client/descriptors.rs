//! Shadow descriptors.
//!
//! PyTorch makes and destroys five descriptors for one matmul. The client only notes the calls that
//! make and set each, as its recipe. When a descriptor is used, it stands for the one on the server
//! that was made by the same recipe, which is sent if it is new. So equal calls have equal bytes, and
//! their answers can be remembered.

use rustc_hash::FxHashMap;

use super::request::Request;
use super::{Client, Error, Outcome};
use crate::call::{Call, Class};
use crate::kinds::Object;
use crate::wire::{HEADER_BYTES, Put, Reader};

/// The server keeps this many. When there are more, it starts afresh.
const MOST_BUILT: usize = 1 << 14;
/// The bytes of a step that name its call and its attribute.
const SLOT_BYTES: usize = 6;

/// The call that destroys an object, if it is a descriptor that is shadowed.
pub const fn destroyer(object: Object) -> Option<Call> {
    Some(match object {
        Object::Matmul => Call::cublasLtMatmulDescDestroy,
        Object::Layout => Call::cublasLtMatrixLayoutDestroy,
        Object::Preference => Call::cublasLtMatmulPreferenceDestroy,
        Object::Tensor => Call::cudnnDestroyTensorDescriptor,
        Object::Activation => Call::cudnnDestroyActivationDescriptor,
        Object::Dropout => Call::cudnnDestroyDropoutDescriptor,
        Object::Rnn => Call::cudnnDestroyRNNDescriptor,
        Object::Sequences => Call::cudnnDestroyRNNDataDescriptor,
        Object::Sampler => Call::cudnnDestroySpatialTransformerDescriptor,
        _ => return None,
    })
}

#[derive(Default)]
pub struct Descriptors {
    shadows: FxHashMap<u64, Shadow>,
    /// The server's, by their recipes.
    built: FxHashMap<Box<[u8]>, (Object, u64)>,
}

struct Shadow {
    object: Object,
    /// Steps, each a list of bytes: a call's number and its arguments. The first makes it.
    recipe: Vec<u8>,
    /// Steps that are sent again before each use, and are no part of its identity.
    late: Vec<u8>,
    /// One on the server that no recipe could make again.
    bound: Option<u64>,
}

fn steps(recipe: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = Reader(recipe);
    std::iter::from_fn(move || {
        let length = reader.value::<u32>().ok()?;
        reader.bytes(length as usize).ok()
    })
}

/// Adds a step, in place of the last for the same attribute if `class` is `Amend`, or else of all but
/// the first.
fn add_step(recipe: &mut Vec<u8>, request: &Request, class: Class) {
    let (number, arguments) = (&request.bytes[..2], &request.bytes[HEADER_BYTES..]);
    let replaces =
        |step: &[u8]| step[..2] == *number && step.get(2..SLOT_BYTES) == arguments.get(..4);
    let (mut start, mut replaced) = (0, 0..0);
    for step in steps(recipe) {
        let end = start + size_of::<u32>() + step.len();
        if class == Class::Describe {
            replaced = end..recipe.len();
            break;
        } else if replaces(step) {
            replaced = start..end;
        }
        start = end;
    }
    recipe.drain(replaced);
    recipe.put((number.len() + arguments.len()) as u32).extend_from_slice(number);
    recipe.extend_from_slice(arguments);
}

impl Descriptors {
    pub fn note(&mut self, request: &Request, class: Class) -> Outcome {
        if class == Class::Forget {
            return self.shadows.remove(&request.subject).map(drop).ok_or(Error::Invalid);
        }
        let shadow = self.shadows.get_mut(&request.subject).ok_or(Error::Invalid)?;
        add_step(&mut shadow.recipe, request, class);
        shadow.bound = None;
        Ok(())
    }

    pub fn note_late(&mut self, request: &Request) -> Outcome {
        let shadow = self.shadows.get_mut(&request.subject).ok_or(Error::Invalid)?;
        add_step(&mut shadow.late, request, Class::Amend);
        Ok(())
    }

    pub fn bind(&mut self, handle: u64, on_server: u64) {
        self.shadows.entry(handle).and_modify(|shadow| shadow.bound = Some(on_server));
    }
}

impl Client {
    pub fn begin_descriptor(&mut self, handle: u64, object: Object) -> Outcome {
        if self.switches.shadow_desc && destroyer(object).is_some() {
            let (recipe, late) = (Vec::with_capacity(192), Vec::new());
            self.descriptors.shadows.insert(handle, Shadow { object, recipe, late, bound: None });
            self.limit_descriptors()?;
        }
        Ok(())
    }

    /// The server's handle for a descriptor that `request` uses.
    pub fn descriptor(&mut self, handle: u64, request: &mut Request) -> Outcome<u64> {
        if handle == 0 || !self.switches.shadow_desc {
            request.is_fleeting |= handle != 0;
            return Ok(handle);
        }
        let Descriptors { shadows, built } = &self.descriptors;
        let shadow = shadows.get(&handle).ok_or(Error::Invalid)?;
        let known = shadow.bound.or_else(|| Some(built.get(&shadow.recipe[..])?.1));
        let late = shadow.late.clone();
        let on_server = match known {
            Some(on_server) => on_server,
            None => {
                let (object, recipe) = (shadow.object, shadow.recipe[..].into());
                let on_server = self.build(handle)?;
                self.descriptors.built.insert(recipe, (object, on_server));
                on_server
            }
        };
        self.follow(&late, on_server)?;
        Ok(on_server)
    }

    /// Has the server make a new descriptor like this one.
    pub fn build(&mut self, handle: u64) -> Outcome<u64> {
        let recipe = self.descriptors.shadows.get(&handle).ok_or(Error::Invalid)?.recipe.clone();
        let on_server = self.new_handle();
        self.follow(&recipe, on_server).map(|()| on_server)
    }

    fn follow(&mut self, recipe: &[u8], subject: u64) -> Outcome {
        for step in steps(recipe) {
            let mut reader = Reader(step);
            let mut request = self.request(Call::ALL[usize::from(reader.value::<u16>()?)]);
            request.subject = subject;
            request.bytes.extend_from_slice(reader.rest());
            self.ask(request, Class::Set)?;
        }
        Ok(())
    }

    /// Destroys the server's descriptors if they are too many. No call that names one is half encoded
    /// while another is made. Those of dropout stay, as an RNN's recipe names them.
    fn limit_descriptors(&mut self) -> Outcome {
        if self.descriptors.built.len() < MOST_BUILT {
            return Ok(());
        }
        let old = self.descriptors.built.extract_if(|_, (object, _)| *object != Object::Dropout);
        for (_, (object, on_server)) in Vec::from_iter(old) {
            let mut request = self.request(destroyer(object).expect("it is a descriptor"));
            request.subject = on_server;
            self.ask(request, Class::Set)?;
        }
        Ok(())
    }
}
