//! Einstein's summation, as one product after another.

use xrun_engine::Tensor;

use super::Call;
use super::arguments::wrong;
use super::matmul::product;
use crate::error::{Translated, unsupported};
use crate::value::{Value, identity, permuted};

/// The axes that an ellipsis stands for, the last of them at the end. No equation has digits.
const UNNAMED: &str = "01234567";

/// A value with a label for each axis.
struct Term<'g> {
    value: Value<'g>,
    labels: Vec<char>,
}

pub fn einsum<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    call.get("path");
    let equation = call.text("equation").ok_or_else(|| wrong("equation", "text"))?.replace(' ', "");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(it, to)| (it, Some(to)));
    let mut terms = Vec::new();
    for (subscripts, value) in left.split(',').zip(call.values("tensors")?) {
        terms.push(Term { labels: labels(subscripts, value.rank())?, value });
    }
    let mut once: Vec<_> =
        left.chars().filter(|&it| it.is_alphabetic() && left.matches(it).count() == 1).collect();
    once.sort_unstable();
    let implied = format!("...{}", String::from_iter(once));
    let wanted = labels(right.unwrap_or(&implied), call.shape().len())?;

    let mut result = terms.remove(0);
    while !terms.is_empty() {
        let next = terms.remove(0);
        let later: Vec<_> =
            terms.iter().flat_map(|term| &term.labels).chain(&wanted).copied().collect();
        result = contract(result, next, &later);
    }
    Ok(result.keeping(&wanted).arranged(&[&wanted]).reshape(call.shape()))
}

fn labels(subscripts: &str, rank: usize) -> Translated<Vec<char>> {
    let unnamed = rank.saturating_sub(subscripts.replace("...", "").len()).min(UNNAMED.len());
    let labels: Vec<_> =
        subscripts.replace("...", &UNNAMED[UNNAMED.len() - unnamed..]).chars().collect();
    if labels.len() != rank || (0..rank).any(|at| labels[..at].contains(&labels[at])) {
        return unsupported(format!(
            "`{subscripts}` must name each axis once; use torch.diagonal for a trace"
        ));
    }
    Ok(labels)
}

/// The product of two terms, summed over each label that is not needed `later`.
fn contract<'g>(a: Term<'g>, b: Term<'g>, later: &[char]) -> Term<'g> {
    let [a, b] = [a, b].map(Term::squeezed);
    let (a, b) = (a.keeping(&[later, &b.labels].concat()), b.keeping(&[later, &a.labels].concat()));
    let (shared, rows): (Vec<_>, Vec<_>) = a.labels.iter().partition(|it| b.labels.contains(it));
    let (batch, summed): (Vec<_>, Vec<_>) = shared.iter().partition(|it| later.contains(it));
    let columns: Vec<_> = b.labels.iter().filter(|it| !shared.contains(it)).copied().collect();
    let y =
        product(&a.arranged(&[&batch, &rows, &summed]), &b.arranged(&[&batch, &summed, &columns]));
    let shape = [a.lengths(&batch), a.lengths(&rows), b.lengths(&columns)].concat();
    Term { value: y.reshape(&shape), labels: [batch, rows, columns].concat() }
}

impl<'g> Term<'g> {
    fn axes(&self, labels: &[char]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn lengths(&self, labels: &[char]) -> Vec<usize> {
        permuted(self.value.shape(), &self.axes(labels))
    }

    /// With one axis for each group of labels. Between them, the groups have all of its own.
    fn arranged(&self, groups: &[&[char]]) -> Value<'g> {
        let shape: Vec<_> =
            groups.iter().map(|group| self.lengths(group).iter().product()).collect();
        self.value.permute(&self.axes(&groups.concat())).reshape(&shape)
    }

    /// Without its axes of length one, which broadcast as missing ones do.
    fn squeezed(self) -> Self {
        let axes = self.labels.iter().zip(self.value.shape());
        self.keeping(
            &axes.filter(|&(_, &length)| length > 1).map(|(&it, _)| it).collect::<Vec<_>>(),
        )
    }

    /// Summed over all other labels.
    fn keeping(&self, kept: &[char]) -> Self {
        let labels: Vec<_> = self.labels.iter().filter(|it| kept.contains(it)).copied().collect();
        let mut summed = identity(self.value.rank());
        summed.retain(|&axis| !kept.contains(&self.labels[axis]) && self.value.shape()[axis] > 1);
        let sum = if summed.is_empty() {
            self.value.clone()
        } else {
            self.value.along(&summed, Tensor::sum)
        };
        Term { value: sum.reshape(&self.lengths(&labels)), labels }
    }
}
