//! The estimators, model comparison and recovery, against closed forms and reference loops.

mod comparison;
mod estimators;
mod fixtures;
mod posterior;
mod recovery;
