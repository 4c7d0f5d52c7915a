#' @section Errors:
#' Every error has the class `srkit_error`, and one of `srkit_usage_error`, `srkit_data_error`,
#' `srkit_io_error` and `srkit_memory_error`. Warnings have the class `srkit_warning`, and those
#' that make a fit unreliable also `srkit_convergence_warning`. A long call shows its progress, and
#' can be interrupted.
#'
#' @section Random numbers:
#' Unless `seed` is given, one is drawn from R's generator, so [set.seed()] makes a call
#' reproducible. A `seed` produces the same numbers as in Python and on the command line.
#'
#' @useDynLib srkit, .registration = TRUE
#' @importFrom rlang %||%
#' @keywords internal
"_PACKAGE"

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

#' Zachary's karate club
#'
#' The 78 friendships among 34 members, numbered from 1.
#'
#' @format A tibble with the columns `from` and `to`.
#' @source Zachary, W. W. (1977). An information flow model for conflict and fission in small
#'   groups. Journal of Anthropological Research, 33, 452-473.
"karate"
