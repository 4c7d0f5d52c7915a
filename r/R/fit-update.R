#' Refit with another formula or other options
#'
#' A fit keeps its data, its options and its seed, so this also works after [saveRDS()]. A fit from
#' [sr_load()] has no R arguments, and cannot be updated. Changing `method` drops the options that
#' belong to an estimator, such as `chains` and `prior`.
#'
#' @param object,x A fit from [sr_fit()].
#' @param formula. Changes to the formula, as in `. ~ . - recency(node)`. A term that is removed
#'   must be written with its settings.
#' @param ... Arguments of [sr_fit()] to replace, including `data`. `NULL` restores a default.
#' @returns A new fit. `formula()` returns the formula, with its settings evaluated.
#' @examples
#' fit <- sr_fit(cars, dist ~ speed)
#' update(fit, . ~ . + log(speed), family = "lognormal")
#' @importFrom stats update
#' @export
update.sr_fit <- function(object, formula. = NULL, ...) { # nolint: object_name_linter.
  handle <- get_handle(object)
  if (is.null(handle$arguments)) {
    abort_srkit("this fit did not keep its arguments, so it cannot be updated; call sr_fit()")
  }
  changes <- rlang::list2(...)
  unknown_names <- setdiff(rlang::names2(changes), names(formals(sr_fit)))
  if (length(unknown_names) > 0) {
    abort_srkit("sr_fit() has no argument \"", unknown_names[[1]], "\"; name each one in full")
  }
  arguments <- c(list(data = handle$data %||% handle$source), handle$arguments)
  method <- get_details(object)$overview$method
  if ("method" %in% names(changes) && !identical(changes[["method"]], method)) {
    arguments[estimator_options] <- NULL
  }
  arguments[names(changes)] <- changes
  if (!is.null(formula.)) {
    arguments$formula <- update_formula(formula(object), formula.)
  }
  # Passing the data by name keeps it out of the call in an error or a traceback.
  scope <- list2env(arguments, parent = environment())
  do.call("sr_fit", lapply(rlang::set_names(names(arguments)), as.name), envir = scope)
}

estimator_options <- c("starts", "iterations", "prior", "chains", "draws", "warmup", "prior_only")

#' @rdname update.sr_fit
#' @importFrom stats formula
#' @export
formula.sr_fit <- function(x, ...) {
  parse_formula(x$formula)
}

# Parses the formula in `text`, after quoting the reserved words `repeat` and `next`.
parse_formula <- function(text) {
  quoted_text <- gsub("(`[^`]*`|\"[^\"]*\"|'[^']*')(*SKIP)(*F)|(?<![\\w.])(repeat|next)(?![\\w.])",
    "`\\2`", text,
    perl = TRUE
  )
  tryCatch(
    stats::as.formula(quoted_text, baseenv()),
    error = \(error) abort_srkit("the formula \"", text, "\" is not valid R syntax")
  )
}

# Returns the text of `old_formula` with the `changes` applied.
update_formula <- function(old_formula, changes) {
  changes <- parse_formula(format_formula(changes))
  apply_changes <- function(changes) {
    formulas <- lapply(list(old_formula, changes), substitute_settings, baseenv())
    formulas <- lapply(formulas, stats::as.formula, baseenv())
    format_formula(stats::update.formula(formulas[[1]], formulas[[2]]))
  }
  unchanged_text <- apply_changes(. ~ .)
  for (term in list_removed_terms(changes[[length(changes)]])) {
    if (!is.numeric(term) && apply_changes(bquote(. ~ . - .(term))) == unchanged_text) {
      abort_srkit("the formula ", unchanged_text, " has no term ", deparse1(term), " to remove")
    }
  }
  apply_changes(changes)
}

# Returns the operands that the sum `expression` subtracts.
list_removed_terms <- function(expression) {
  if (!rlang::is_call(expression, c("+", "-"), n = 2)) {
    return(list())
  }
  is_difference <- rlang::is_call(expression, "-")
  c(list_removed_terms(expression[[2]]), if (is_difference) list(expression[[3]]))
}
