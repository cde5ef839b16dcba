//! Normal forms of random matrices, against their definitions.

use fastrand::Rng;
use highwater_math::Matrix;

fn random_matrices() -> impl Iterator<Item = Matrix> {
    (0..500).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let (height, width) = (rng.usize(1..=4), rng.usize(1..=4));
        let cells: Vec<_> =
            (0..16).map(|_| rng.i128(-6..=6) * i128::from(rng.u8(..4) > 0)).collect();
        Matrix::from_fn(height, width, |row, column| cells[4 * row + column])
    })
}

fn assert_unimodular(matrix: &Matrix) {
    let inverse = matrix.inverse().unwrap().unwrap();
    assert_eq!(matrix.times(&inverse).unwrap(), Matrix::identity(matrix.height()));
}

#[test]
fn hermite_forms_are_reduced_echelons() {
    for matrix in random_matrices() {
        let hermite = matrix.hermite().unwrap();
        assert_unimodular(&hermite.left);
        assert_eq!(hermite.left.times(&matrix).unwrap(), hermite.form);
        let pivots: Vec<_> =
            hermite.form.rows().map_while(|row| row.iter().position(|&entry| entry != 0)).collect();
        assert!(pivots.len() == hermite.rank && pivots.is_sorted_by(|a, b| a < b));
        for (row, &column) in pivots.iter().enumerate() {
            let allowed = 0..hermite.form[(row, column)];
            assert!((0..row).all(|above| allowed.contains(&hermite.form[(above, column)])));
        }
        let kernel = matrix.kernel().unwrap();
        assert_eq!(kernel.hermite().unwrap().rank, matrix.width() - hermite.rank);
        assert!(
            kernel.rows().all(|row| matrix.apply(row).unwrap().iter().all(|&entry| entry == 0))
        );
    }
}

#[test]
fn smith_forms_are_chains_of_divisors() {
    for matrix in random_matrices() {
        let smith = matrix.smith().unwrap();
        assert_unimodular(&smith.left);
        assert_unimodular(&smith.right);
        let diagonal = Matrix::from_fn(matrix.height(), matrix.width(), |row, column| {
            if row == column { smith.diagonal[row] } else { 0 }
        });
        assert_eq!(smith.left.times(&matrix).unwrap().times(&smith.right).unwrap(), diagonal);
        assert!(smith.diagonal.is_sorted_by(|a, b| *b == 0 || *a > 0 && b % a == 0));
    }
}

#[test]
fn a_projection_keeps_its_direction_for_the_last_row() {
    let projection = Matrix::projecting_along(&[4, -6, 10]).unwrap();
    assert_unimodular(&projection);
    assert_eq!(projection.apply(&[4, -6, 10]).unwrap(), [0, 0, 2]);
    assert!(Matrix::projecting_along(&[0, 0]).is_err());
    assert_eq!(Matrix::from_rows(2, &[[2, 0], [0, 1]]).unwrap().inverse().unwrap(), None);
}
