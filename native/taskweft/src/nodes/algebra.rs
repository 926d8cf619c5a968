//! Vectors, matrices, quaternions and colour. Each function gives none for inputs of the wrong shape.
//! Matrices come and go flat and row-major; glam's are column-major.

use glam::{DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, EulerRot};
use smallvec::SmallVec;

pub(crate) type Numbers = SmallVec<[f64; 16]>;

pub(crate) enum Output {
    Numbers(Numbers),
    Valid(bool),
}

/// Below this, a length counts as zero and two directions as parallel.
const EPSILON: f64 = 1e-9;

fn give(numbers: impl IntoIterator<Item = f64>) -> Option<Output> {
    Some(Output::Numbers(numbers.into_iter().collect()))
}

fn array<const N: usize>(numbers: &Numbers) -> Option<[f64; N]> {
    numbers[..].try_into().ok()
}

fn scalar(numbers: &Numbers) -> Option<f64> {
    array::<1>(numbers).map(|[number]| number)
}

fn vec3(numbers: &Numbers) -> Option<DVec3> {
    array(numbers).map(DVec3::from_array)
}

fn quat(numbers: &Numbers) -> Option<DQuat> {
    array(numbers).map(DQuat::from_array)
}

fn three_scalars(inputs: &[Numbers]) -> Option<DVec3> {
    Some(DVec3::new(scalar(&inputs[0])?, scalar(&inputs[1])?, scalar(&inputs[2])?))
}

/// The side of a square matrix.
fn side(matrix: &Numbers) -> Option<usize> {
    (2..=4).find(|side| side * side == matrix.len())
}

fn entries(side: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Output> {
    give((0..side * side).map(|at| entry(at / side, at % side)))
}

/// A matrix of any size, in the corner of an identity: its determinant and its inverse are the same there.
fn padded(matrix: &Numbers) -> Option<DMat4> {
    let side = side(matrix)?;
    let mut padded = DMat4::IDENTITY;
    matrix.iter().enumerate().for_each(|(at, entry)| padded.col_mut(at % side)[at / side] = *entry);
    Some(padded)
}

/// `hypot` neither overflows nor lets a NaN hide an infinity.
fn norm(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |norm, component| norm.hypot(*component))
}

pub(super) fn length(inputs: &[Numbers], _: usize) -> Option<Output> {
    give([norm(&inputs[0])])
}

pub(super) fn normalize(inputs: &[Numbers], output: usize) -> Option<Output> {
    let norm = norm(&inputs[0]);
    let is_valid = norm.is_finite() && norm > 0.0;
    match output {
        0 => give(inputs[0].iter().map(|component| if is_valid { component / norm } else { 0.0 })),
        _ => Some(Output::Valid(is_valid)),
    }
}

pub(super) fn dot(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (a, b) = (&inputs[0], &inputs[1]);
    give([(a.len() == b.len()).then(|| a.iter().zip(b).map(|(a, b)| a * b).sum())?])
}

pub(super) fn cross(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(vec3(&inputs[0])?.cross(vec3(&inputs[1])?).to_array())
}

pub(super) fn rotate_2d(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(DVec2::from_angle(scalar(&inputs[1])?).rotate(DVec2::from_array(array(&inputs[0])?)).to_array())
}

/// Spelt out, because glam's formula differs from the specification's on a quaternion that is not unit.
pub(super) fn rotate_3d(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (a, rotation) = (vec3(&inputs[0])?, quat(&inputs[1])?);
    let turned = rotation.xyz().cross(a);
    give((a + 2.0 * (rotation.xyz().cross(turned) + rotation.w * turned)).to_array())
}

pub(super) fn transform(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (vector, matrix) = (&inputs[0], &inputs[1]);
    let side = side(matrix).filter(|side| *side == vector.len())?;
    give(matrix.chunks(side).map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()))
}

pub(super) fn slerp(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (size, t) = (inputs[0].len(), scalar(&inputs[2])?);
    let spatial = |numbers: &Numbers| {
        vec3(numbers).or(array(numbers).map(|plane| DVec2::from_array(plane).extend(0.0)))
    };
    let (a, b) = (spatial(&inputs[0])?, spatial(&inputs[1]).filter(|_| inputs[1].len() == size)?);
    let (from, to) = (a / a.length(), b / b.length());
    let (normal, cosine) = (from.cross(to), from.dot(to));
    let result = if a.length() < EPSILON || b.length() < EPSILON || (size == 3 && cosine > 1.0 - EPSILON) {
        (1.0 - t) * a + t * b
    } else {
        let any_axis = if size == 2 { DVec3::Z } else { from.any_orthonormal_vector() };
        let axis = if normal.length() < EPSILON { any_axis } else { normal.normalize() };
        let turn = DQuat::from_axis_angle(axis, t * cosine.clamp(-1.0, 1.0).acos());
        turn * from * ((1.0 - t) * a.length() + t * b.length())
    };
    give(result.to_array().into_iter().take(size))
}

pub(super) fn transpose(inputs: &[Numbers], _: usize) -> Option<Output> {
    let side = side(&inputs[0])?;
    entries(side, |row, column| inputs[0][column * side + row])
}

pub(super) fn determinant(inputs: &[Numbers], _: usize) -> Option<Output> {
    // Padding would turn an infinite determinant into NaN.
    give([match inputs[0].len() {
        4 => glam::DMat2::from_cols_slice(&inputs[0]).determinant(),
        9 => DMat3::from_cols_slice(&inputs[0]).determinant(),
        _ => padded(&inputs[0])?.determinant(),
    }])
}

pub(super) fn inverse(inputs: &[Numbers], output: usize) -> Option<Output> {
    let matrix = padded(&inputs[0])?;
    let is_valid = matrix.determinant().is_finite() && matrix.determinant() != 0.0;
    let inverse = if is_valid { matrix.inverse() } else { DMat4::ZERO };
    match output {
        0 => entries(side(&inputs[0])?, |row, column| inverse.col(column)[row]),
        _ => Some(Output::Valid(is_valid)),
    }
}

pub(super) fn multiply(inputs: &[Numbers], _: usize) -> Option<Output> {
    let side = side(&inputs[0]).filter(|_| inputs[0].len() == inputs[1].len())?;
    let product = padded(&inputs[0])? * padded(&inputs[1])?;
    entries(side, |row, column| product.col(column)[row])
}

pub(super) fn compose(inputs: &[Numbers], _: usize) -> Option<Output> {
    let matrix =
        DMat4::from_scale_rotation_translation(vec3(&inputs[2])?, quat(&inputs[1])?, vec3(&inputs[0])?);
    give(matrix.transpose().to_cols_array())
}

pub(super) fn decompose(inputs: &[Numbers], output: usize) -> Option<Output> {
    let matrix = DMat4::from_cols_array(&array(&inputs[0])?).transpose();
    let basis = DMat3::from_mat4(matrix);
    let mut scale = DVec3::from_array(std::array::from_fn(|axis| norm(&basis.col(axis).to_array())));
    let mut rotation = DQuat::IDENTITY;
    if scale.is_finite() && scale.min_element() > 0.0 {
        scale.x = scale.x.copysign(basis.determinant());
        rotation = DQuat::from_mat3(&(basis * DMat3::from_diagonal(scale.recip()))).normalize();
    }
    match output {
        0 => give(matrix.w_axis.truncate().to_array()),
        1 => give(rotation.to_array()),
        _ => give(scale.to_array()),
    }
}

pub(super) fn conjugate(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(quat(&inputs[0])?.conjugate().to_array())
}

pub(super) fn quat_multiply(inputs: &[Numbers], _: usize) -> Option<Output> {
    give((quat(&inputs[0])? * quat(&inputs[1])?).to_array())
}

pub(super) fn angle_between(inputs: &[Numbers], _: usize) -> Option<Output> {
    give([2.0 * quat(&inputs[0])?.dot(quat(&inputs[1])?).acos()])
}

pub(super) fn quat_slerp(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (a, b, t) =
        (DVec4::from_array(array(&inputs[0])?), DVec4::from_array(array(&inputs[1])?), scalar(&inputs[2])?);
    let (b, cosine) = if a.dot(b) < 0.0 { (-b, -a.dot(b)) } else { (b, a.dot(b)) };
    let weight = |share: f64| {
        if cosine > 1.0 - EPSILON { share } else { (cosine.acos() * share).sin() / cosine.acos().sin() }
    };
    give((a * weight(1.0 - t) + b * weight(t)).to_array())
}

pub(super) fn from_directions(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(DQuat::from_rotation_arc(vec3(&inputs[0])?, vec3(&inputs[1])?).to_array())
}

pub(super) fn from_axis_angle(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(DQuat::from_axis_angle(vec3(&inputs[0])?, scalar(&inputs[1])?).to_array())
}

pub(super) fn to_axis_angle(inputs: &[Numbers], output: usize) -> Option<Output> {
    let rotation = quat(&inputs[0])?;
    let (axis, angle) = match (rotation.w.abs() - 1.0).abs() < EPSILON {
        true => (DVec3::X, 0.0),
        false => (rotation.xyz() / (1.0 - rotation.w * rotation.w).sqrt(), 2.0 * rotation.w.acos()),
    };
    if output == 0 { give(axis.to_array()) } else { give([angle]) }
}

pub(super) fn from_up_forward(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (up, forward) = (vec3(&inputs[0])?, vec3(&inputs[1])?);
    let side = up.cross(forward);
    let side = if side.length() < EPSILON { forward.any_orthonormal_vector() } else { side.normalize() };
    give(DQuat::from_mat3(&DMat3::from_cols(side, forward.cross(side), forward)).to_array())
}

/// The orders of `math/quatFromAngles`; the first is the default.
pub(crate) const ROTATION_ORDERS: [(&str, EulerRot); 6] = [
    ("yxz", EulerRot::YXZ),
    ("xyz", EulerRot::XYZ),
    ("xzy", EulerRot::XZY),
    ("yzx", EulerRot::YZX),
    ("zxy", EulerRot::ZXY),
    ("zyx", EulerRot::ZYX),
];

pub(super) fn from_angles(inputs: &[Numbers], order: usize) -> Option<Output> {
    let ((axes, order), angles) = (ROTATION_ORDERS.get(order)?, three_scalars(inputs)?);
    let [a, b, c] = std::array::from_fn(|turn| angles[usize::from(axes.as_bytes()[turn] - b'x')]);
    give(DQuat::from_euler(*order, a, b, c).to_array())
}

// The matrices of Björn Ottosson's Oklab, by rows.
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
