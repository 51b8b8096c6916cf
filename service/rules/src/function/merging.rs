//! What inlining does to the caller's attributes.

use std::collections::BTreeMap;

use super::{APPROX_FUNC, LESS_PRECISE_FMAD, NO_INFS, NO_NANS, NO_SIGNED_ZEROS, UNSAFE};
use super::{is_true, parse_number};
use crate::Toolchain;
use crate::summary::{Attributes, Str};

const MIN_VECTOR_WIDTH: &str = "min-legal-vector-width";
const PROBE_STACK: &str = "probe-stack";
const PROBE_SIZE: &str = "stack-probe-size";
/// The caller gains these from the callee.
const CONTAGIOUS: [&str; 2] = ["no-jump-tables", "profile-sample-accurate"];

/// The fast-math attributes that the caller has and the callee lacks.
pub(super) fn lost_fast_math(
    toolchain: Toolchain,
    caller: &Attributes,
    callee: &Attributes,
) -> Vec<&'static str> {
    let mut keys = vec![LESS_PRECISE_FMAD, NO_INFS, NO_NANS, NO_SIGNED_ZEROS];
    if toolchain.release().has_unsafe_math_attributes {
        keys.extend([APPROX_FUNC, UNSAFE]);
    }
    keys.retain(|key| is_true(caller, key) && !is_true(callee, key));
    keys
}

pub(super) fn merged(caller: &Attributes, callee: &Attributes, lost: &[&str]) -> Attributes {
    let pairs = caller.iter().map(|(key, value)| (&**key, value.clone()));
    let mut after: BTreeMap<&str, Str> = pairs.collect();
    after.extend(lost.iter().map(|&key| (key, "false".into())));
    let gained = CONTAGIOUS.into_iter().filter(|key| is_true(callee, key));
    after.extend(gained.map(|key| (key, "true".into())));

    let number = |value: &&Str| parse_number(value).unwrap_or(0);
    let both = |key| [caller.get(key), callee.get(key)];
    let stated = |key| both(key).into_iter().flatten();
    let width = match both(MIN_VECTOR_WIDTH) {
        [Some(own), Some(other)] => Some(if number(&own) < number(&other) {
            other
        } else {
            own
        }),
        // A function that states no width may need any.
        _ => None,
    };
    for (key, value) in [
        (PROBE_STACK, stated(PROBE_STACK).next()),
        (PROBE_SIZE, stated(PROBE_SIZE).min_by_key(number)),
        (MIN_VECTOR_WIDTH, width),
    ] {
        match value {
            Some(value) => after.insert(key, value.clone()),
            None => after.remove(key),
        };
    }
    after.into_iter().collect()
}
