//! Vectors, matrices and quaternions. Each function gives none for inputs of the wrong shape.
//! Matrices come and go flat and row-major; glam's are column-major.

use glam::{DAffine3, DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, EulerRot};
use smallvec::SmallVec;

pub(crate) type Numbers = SmallVec<f64, 16>;

pub(crate) enum Output {
    Numbers(Numbers),
    Valid(bool),
}

/// Below this, a length counts as zero and two directions as parallel.
const EPSILON: f64 = 1e-9;

pub(super) fn give(numbers: impl IntoIterator<Item = f64>) -> Option<Output> {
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

pub(super) fn three_scalars(inputs: &[Numbers]) -> Option<DVec3> {
    Some(DVec3::new(scalar(&inputs[0])?, scalar(&inputs[1])?, scalar(&inputs[2])?))
}

/// The side of a square matrix.
fn side(matrix: &Numbers) -> Option<usize> {
    (2..=4).find(|side| side * side == matrix.len())
}

fn entries(side: usize, entry: impl Fn(usize, usize) -> f64) -> Option<Output> {
    give((0..side * side).map(|at| entry(at / side, at % side)))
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
    let lengths = [norm(&inputs[0]), norm(&inputs[1])];
    let (from, to) = (a / lengths[0], b / lengths[1]);
    let (normal, cosine) = (from.cross(to), from.dot(to));
    let result = if lengths.iter().any(|length| *length < EPSILON) || (size == 3 && cosine > 1.0 - EPSILON) {
        (1.0 - t) * a + t * b
    } else {
        let axis = match size {
            2 => {
                if normal.z < 0.0 {
                    DVec3::NEG_Z
                } else {
                    DVec3::Z
                }
            }
            _ => axis_or_any(normal, from),
        };
        let turn = DQuat::from_axis_angle(axis, t * cosine.clamp(-1.0, 1.0).acos());
        turn * from * ((1.0 - t) * lengths[0] + t * lengths[1])
    };
    give(result.to_array().into_iter().take(size))
}

/// The direction of a cross product or, where that vanishes, any that is perpendicular to `unit`.
fn axis_or_any(product: DVec3, unit: DVec3) -> DVec3 {
    if product.length() < EPSILON { unit.any_orthonormal_vector() } else { product.normalize() }
}

pub(super) fn transpose(inputs: &[Numbers], _: usize) -> Option<Output> {
    let side = side(&inputs[0])?;
    entries(side, |row, column| inputs[0][column * side + row])
}

/// Transposing changes neither a determinant nor how an inverse is made, so rows may be taken for columns.
fn determinant_of(matrix: &[f64]) -> Option<f64> {
    match matrix.len() {
        4 => Some(DMat2::from_cols_slice(matrix).determinant()),
        9 => Some(DMat3::from_cols_slice(matrix).determinant()),
        16 => Some(DMat4::from_cols_slice(matrix).determinant()),
        _ => None,
    }
}

pub(super) fn determinant(inputs: &[Numbers], _: usize) -> Option<Output> {
    give([determinant_of(&inputs[0])?])
}

pub(super) fn inverse(inputs: &[Numbers], output: usize) -> Option<Output> {
    let determinant = determinant_of(&inputs[0])?;
    let is_valid = determinant.is_finite() && determinant != 0.0;
    if output == 1 {
        return Some(Output::Valid(is_valid));
    }
    // Scaling by a power of two is exact, and keeps the reciprocal of a tiny determinant finite.
    let scale = if determinant.is_subnormal() { 2f64.powi(64) } else { 1.0 };
    let scaled: Numbers = inputs[0].iter().map(|entry| entry * scale).collect();
    let inverse = match scaled.len() {
        _ if !is_valid => Numbers::from_iter(std::iter::repeat_n(0.0, scaled.len())),
        4 => DMat2::from_cols_slice(&scaled).inverse().to_cols_array()[..].into(),
        9 => DMat3::from_cols_slice(&scaled).inverse().to_cols_array()[..].into(),
        _ => DMat4::from_cols_slice(&scaled).inverse().to_cols_array()[..].into(),
    };
    give(inverse.into_iter().map(|entry| entry * scale))
}

pub(super) fn multiply(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (a, b) = (&inputs[0], &inputs[1]);
    let side = side(a).filter(|_| a.len() == b.len())?;
    entries(side, |row, column| (0..side).map(|at| a[row * side + at] * b[at * side + column]).sum())
}

pub(super) fn compose(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (translation, rotation, scale) = (vec3(&inputs[0])?, quat(&inputs[1])?, vec3(&inputs[2])?);
    let matrix = DMat4::from(DAffine3::from_scale_rotation_translation(scale, rotation, translation));
    give(matrix.transpose().to_cols_array())
}

pub(super) fn decompose(inputs: &[Numbers], output: usize) -> Option<Output> {
    let matrix = DMat4::from_cols_array(&array(&inputs[0])?).transpose();
    let basis = DMat3::from_mat4(matrix);
    let mut scale = DVec3::from_array(std::array::from_fn(|axis| norm(&basis.col(axis).to_array())));
    let mut rotation = DQuat::IDENTITY;
    if scale.is_finite() && scale.min_element() > 0.0 {
        let unscaled = |scale: DVec3| {
            DMat3::from_cols(basis.x_axis / scale.x, basis.y_axis / scale.y, basis.z_axis / scale.z)
        };
        scale.x = scale.x.copysign(unscaled(scale).determinant());
        rotation = DQuat::from_mat3(&unscaled(scale)).normalize();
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
    give([2.0 * quat(&inputs[0])?.dot(quat(&inputs[1])?).clamp(-1.0, 1.0).acos()])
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

/// Spelt out, because glam takes directions for opposite only within two units of the last place.
pub(super) fn from_directions(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (a, b) = (vec3(&inputs[0])?, vec3(&inputs[1])?);
    let (normal, cosine) = (a.cross(b), a.dot(b).clamp(-1.0, 1.0));
    let cosine = if normal.length() < EPSILON { cosine.signum() } else { cosine };
    give(
        (axis_or_any(normal, a) * (0.5 - 0.5 * cosine).sqrt()).extend((0.5 + 0.5 * cosine).sqrt()).to_array(),
    )
}

pub(super) fn from_axis_angle(inputs: &[Numbers], _: usize) -> Option<Output> {
    give(DQuat::from_axis_angle(vec3(&inputs[0])?, scalar(&inputs[1])?).to_array())
}

pub(super) fn to_axis_angle(inputs: &[Numbers], output: usize) -> Option<Output> {
    let rotation = quat(&inputs[0])?;
    let (axis, angle) = match rotation.w.abs() > 1.0 - EPSILON {
        true => (DVec3::X, 0.0),
        false => (rotation.xyz() / (1.0 - rotation.w * rotation.w).sqrt(), 2.0 * rotation.w.acos()),
    };
    if output == 0 { give(axis.to_array()) } else { give([angle]) }
}

pub(super) fn from_up_forward(inputs: &[Numbers], _: usize) -> Option<Output> {
    let (up, forward) = (vec3(&inputs[0])?, vec3(&inputs[1])?);
    let side = axis_or_any(up.cross(forward), forward);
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
