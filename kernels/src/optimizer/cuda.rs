//! Optimizer updates on CUDA.

use super::{Rule, Update};
use crate::DType;
use crate::copy::cuda::contiguous;
use crate::cuda::map::{MAP, Map};
use crate::cuda::memory::{Buffer, PACK_BYTES, View, array};
use crate::cuda::variant::Template;
use crate::cuda::{Failed, Gpu};

const UPDATE: &str = include_str!("update.cu");

const SGD: Template = Template {
    name: "sgd",
    files: &[MAP, UPDATE, include_str!("sgd.cu")],
};
const ADAM: Template = Template {
    name: "adam",
    files: &[MAP, UPDATE, include_str!("adam.cu")],
};
const RMS_PROP: Template = Template {
    name: "rms_prop",
    files: &[MAP, UPDATE, include_str!("rms_prop.cu")],
};

pub(super) fn run(launch: Update<'_>, gpu: &mut dyn Gpu) -> Result<(), Failed> {
    let rate = launch.learning_rate;
    // The flag picks the Nesterov form, or the centered one.
    let (template, flag, coefficients): (_, _, &[f64]) = match launch.rule {
        Rule::Sgd { momentum, nesterov } => (&SGD, nesterov, &[rate, momentum]),
        Rule::Adam { betas, epsilon, .. } => {
            (&ADAM, false, &launch.adam_coefficients(betas, epsilon))
        }
        Rule::RmsProp {
            alpha,
            epsilon,
            momentum,
            centered,
        } => (
            &RMS_PROP,
            centered,
            &[rate, alpha, 1.0 - alpha, epsilon, momentum],
        ),
    };

    let gradient = contiguous(gpu, View::of(launch.gradient.values))?;
    let (count, dtype) = (gradient.layout().sizes.count(), launch.weights.dtype);
    let exact = |output| Buffer::of(output).address_of(count, dtype.compute());
    let moments = launch.rule.moments().len();
    let moment = |kind: usize| match kind < moments {
        true => exact(launch.moments[kind].as_ref().expect("the rule keeps it")),
        false => 0,
    };
    let addresses = [
        gradient.address(),
        Buffer::of(&launch.weights).address_of(count, dtype),
        exact(launch.master.as_ref().unwrap_or(&launch.weights)),
        moment(0),
        moment(1),
        moment(2),
    ];
    let device_factor = launch.gradient.device_factor;
    let widest = dtype.compute().size().max(gradient.dtype().size());
    let map = Map::new(count, PACK_BYTES / widest, addresses);
    let variant = (map.variant(template).with_floats(dtype))
        .with("Slope", gradient.dtype())
        .with("MOMENTS", moments)
        .with("FLAG", flag);
    // SAFETY: these are the members of `Trained` in update.cu, then the rule's own. Every array has
    // `count` elements.
    unsafe {
        map.launch(gpu, &variant, |parameters| {
            for address in addresses {
                parameters.word(address);
            }
            parameters
                .word(launch.gradient.factor.to_bits())
                .word(device_factor.map_or(0, |one| array(one, 1, DType::F64)))
                .real(launch.coupled_decay(), dtype);
            for &coefficient in coefficients {
                parameters.real(coefficient, dtype);
            }
        })
    }
}
