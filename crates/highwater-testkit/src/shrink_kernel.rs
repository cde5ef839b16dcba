//! Cuts a model down to what a failure needs, for kernels that were not generated.

use highwater_model::{Kernel, Statement, StatementKind};

/// A kernel that `fails` too, with as few statements and as small sizes as single edits reach.
pub fn shrink_kernel(kernel: &Kernel, mut fails: impl FnMut(&Kernel) -> bool) -> Kernel {
    let mut best = kernel.clone();
    loop {
        let smaller = (0..best.sizes.len()).filter_map(|size| halved(&best, size));
        let shorter = (0..).map_while(|position| without(&best, position));
        match smaller.chain(shorter).find(|candidate| fails(candidate)) {
            Some(simpler) => best = simpler,
            None => return best,
        }
    }
}

fn halved(kernel: &Kernel, size: usize) -> Option<Kernel> {
    let mut smaller = kernel.clone();
    *smaller.sizes[size].value.as_mut().filter(|value| **value > 1)? /= 2;
    Some(smaller)
}

/// `kernel` without its statement at `position` in source order. Declarations do not count.
fn without(kernel: &Kernel, mut position: usize) -> Option<Kernel> {
    let mut shorter = kernel.clone();
    remove(&mut shorter.body, &mut position).then_some(shorter)
}

fn remove(body: &mut Vec<Statement>, position: &mut usize) -> bool {
    for index in 0..body.len() {
        if matches!(body[index].kind, StatementKind::Declare(_)) {
            continue;
        } else if *position == 0 {
            body.remove(index);
            return true;
        }
        *position -= 1;
        let is_removed = match &mut body[index].kind {
            StatementKind::For(header) => remove(&mut header.body, position),
            StatementKind::While { body, .. } | StatementKind::Block(_, body) => {
                remove(body, position)
            }
            StatementKind::If { then, otherwise, .. } => {
                remove(then, position) || remove(otherwise, position)
            }
            _ => false,
        };
        if is_removed {
            return true;
        }
    }
    false
}
