#' Compare fits to the same rows
#'
#' @inheritParams sr_learn
#' @param ... Fits or their directories, optionally named, or one list of them.
#' @param folds Also give `held_out`, the log-likelihood of held-out subjects, from so many refits.
#'   For ml and pooled fits, it is that of held-out rows.
#' @param by_subject Give one row for each subject of each fit.
#' @returns A tibble with one row per fit. Hierarchical fits have `log_evidence` and `ibic`, and
#'   other fits have `nll`, `aic` and `bic`. `difference` is the last of those criteria minus its
#'   minimum, `se` is the standard error of that difference over subjects, `frequency` is the
#'   estimated fraction of subjects who follow the model, and `pxp` is the protected exceedance
#'   probability.
#' @examples
#' sr_compare(line = sr_fit(cars, dist ~ speed), flat = sr_fit(cars, dist ~ 1), folds = 5)
#' @export
sr_compare <- function(..., folds = NULL, by_subject = NULL, threads = NULL) {
  fits <- rlang::list2(...)
  fits <- load_named_fits(if (length(fits) == 1 && is.null(names(fits))) fits[[1]] else fits)
  for (name in names(Filter(\(fit) !glance(fit)$converged, fits))) {
    signal_warnings(paste(name, "did not converge"))
  }
  as_table(run_command("compare", as_pointers(fits), collect_options()))
}

# Returns a list of fits, each named by its argument name, its directory or its formula.
load_named_fits <- function(fits) {
  fits <- if (inherits(fits, "sr_fit") || is.data.frame(fits)) list(fits) else as.list(fits)
  loaded <- lapply(fits, \(fit) if (is_string(fit)) sr_load(fit) else fit)
  get_name <- function(argument_name, source, fit) {
    if (!inherits(fit, "sr_fit")) {
      abort_invalid_type("each element", "a fit or its directory", fit)
    }
    if (nzchar(argument_name)) argument_name else if (is_string(source)) source else fit$formula
  }
  stats::setNames(loaded, unlist(Map(get_name, rlang::names2(fits), fits, loaded)))
}

as_pointers <- function(fits) {
  as_entry <- \(name, fit) list(enc2utf8(name), get_valid_pointer(get_handle(fit)))
  unname(Map(as_entry, names(fits), fits))
}
