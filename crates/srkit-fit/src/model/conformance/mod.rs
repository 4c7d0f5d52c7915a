//! Tests that run every registered term with every registered family.

mod allocation;
mod constraints;
mod derivatives;
mod estimation;
mod fixture;
mod posterior;
mod simulation;
