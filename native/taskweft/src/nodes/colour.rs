//! Björn Ottosson's Oklab. The matrices are given by rows.

use glam::{DMat3, DVec3};

use super::algebra::{Numbers, Output, give, three_scalars};

const RGB_TO_CONES: [[f64; 3]; 3] = [
    [0.4122214708, 0.5363325363, 0.0514459929],
    [0.2119034982, 0.6806995451, 0.1073969566],
    [0.0883024619, 0.2817188376, 0.6299787005],
];

const CONES_TO_LAB: [[f64; 3]; 3] = [
    [0.2104542553, 0.7936177850, -0.0040720468],
    [1.9779984951, -2.4285922050, 0.4505937099],
    [0.0259040371, 0.7827717662, -0.8086757660],
];

const LAB_TO_CONES: [[f64; 3]; 3] = [
    [1.0, 0.3963377774, 0.2158037573],
    [1.0, -0.1055613458, -0.0638541728],
    [1.0, -0.0894841775, -1.2914855480],
];

const CONES_TO_RGB: [[f64; 3]; 3] = [
    [4.0767416621, -3.3077115913, 0.2309699292],
    [-1.2684380046, 2.6097574011, -0.3413193965],
    [-0.0041960863, -0.7034186147, 1.7076147010],
];

fn by_rows(rows: [[f64; 3]; 3], vector: DVec3) -> DVec3 {
    DMat3::from_cols_array_2d(&rows).transpose() * vector
}

pub(super) fn rgb_to_oklch(inputs: &[Numbers], output: usize) -> Option<Output> {
    let lab = by_rows(CONES_TO_LAB, by_rows(RGB_TO_CONES, three_scalars(inputs)?).map(f64::cbrt));
    give([[lab.x, lab.y.hypot(lab.z), lab.z.atan2(lab.y)][output]])
}

pub(super) fn rgb_from_oklch(inputs: &[Numbers], output: usize) -> Option<Output> {
    let [lightness, chroma, hue] = three_scalars(inputs)?.to_array();
    let cones = by_rows(LAB_TO_CONES, DVec3::new(lightness, chroma * hue.cos(), chroma * hue.sin()));
    give([by_rows(CONES_TO_RGB, cones * cones * cones)[output]])
}
