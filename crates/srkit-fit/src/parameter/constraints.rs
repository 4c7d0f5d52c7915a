//! The parameters that `--fix` and `--tie` remove from a model.

use std::collections::BTreeMap;

use srkit_core::check::find_duplicate;
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

/// The source of a parameter's value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constraint {
    /// A constrained value.
    Fixed(f64),
    /// The parameter of this name, which is itself estimated.
    Tied(String),
}

/// The constraint of each parameter that is not estimated, with chains of ties resolved.
#[derive(Debug, Default)]
pub(crate) struct Constraints(BTreeMap<String, Constraint>);

impl Constraints {
    /// # Errors
    ///
    /// A parameter has two constraints, or the `ties` form a cycle.
    pub fn new(fixed_values: &[(String, f64)], ties: &[(String, String)]) -> Result<Self> {
        let names = fixed_values.iter().map(|(name, _)| name);
        if let Some(name) = find_duplicate(names.chain(ties.iter().map(|(name, _)| name))) {
            let message =
                format!("{} is given two values by `--fix` and `--tie`", quote_text(name));
            return Err(Error::usage(message));
        }
        let mut constraints: BTreeMap<_, _> = fixed_values
            .iter()
            .map(|(name, value)| (name.clone(), Constraint::Fixed(*value)))
            .collect();
        for (name, _) in ties {
            let mut path = vec![name.as_str()];
            while let Some((_, target)) =
                ties.iter().find(|(other, _)| other == path[path.len() - 1])
            {
                let is_cycle = path.contains(&target.as_str());
                path.push(target);
                if is_cycle {
                    let message = format!("`--tie` has a cycle: {}", path.join(" = "));
                    return Err(Error::usage(message)
                        .with_hint("omit one tie, so that one of these parameters is estimated"));
                }
            }
            let root = path[path.len() - 1];
            let constraint =
                constraints.get(root).cloned().unwrap_or(Constraint::Tied(root.into()));
            constraints.insert(name.clone(), constraint);
        }
        Ok(Self(constraints))
    }

    pub fn get(&self, name: &str) -> Option<&Constraint> {
        self.0.get(name)
    }

    /// Whether another parameter is tied to the one called `name`.
    pub fn is_root(&self, name: &str) -> bool {
        self.0
            .values()
            .any(|constraint| matches!(constraint, Constraint::Tied(root) if root == name))
    }

    /// Returns the name of the parameter that `name` is tied to, or else `name`.
    pub fn find_root<'a>(&'a self, name: &'a str) -> &'a str {
        match self.get(name) {
            Some(Constraint::Tied(root)) => root,
            _ => name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_ties(ties: &[[&str; 2]]) -> Result<Constraints> {
        let ties: Vec<_> =
            ties.iter().map(|&[name, target]| (name.into(), target.into())).collect();
        Constraints::new(&[("fixed".into(), 0.5)], &ties)
    }

    #[test]
    fn chains_of_ties_resolve_to_their_root() -> Result<()> {
        let constraints = resolve_ties(&[["a", "b"], ["b", "c"], ["d", "e"], ["e", "fixed"]])?;
        assert_eq!(["a", "b", "c"].map(|name| constraints.find_root(name)), ["c"; 3]);
        assert_eq!(constraints.get("d"), Some(&Constraint::Fixed(0.5)));
        Ok(())
    }

    #[test]
    fn cycles_and_double_constraints_are_errors() {
        let format_error = |ties| resolve_ties(ties).unwrap_err().to_string();
        assert!(format_error(&[["a", "b"], ["b", "c"], ["c", "b"]]).contains("a = b = c = b"));
        assert!(format_error(&[["a", "a"]]).contains("a = a"));
        assert!(format_error(&[["fixed", "a"]]).contains("two values"));
    }
}
