#' Draws of a Bayesian fit
#'
#' Methods for the packages posterior and loo, and so for bayesplot and tidybayes.
#'
#' | variable | meaning | scale |
#' |---|---|---|
#' | `b_x` | The group mean of the parameter `x` | fitting |
#' | `b_x_age` | Its slope on the covariate `age` | fitting |
#' | `sd_id__x` | Its SD between the subjects in `id` | fitting |
#' | `id[7,x]` | With `subjects`, its value for subject 7 | natural |
#'
#' `loo()` leaves out one subject at a time, with that subject's parameters integrated out.
#'
#' @param x A fit by the method "bayes".
#' @param subjects Also return each subject's parameters.
#' @param variable The names of the variables to return. Default: all.
#' @param regex Treat `variable` as regular expressions.
#' @param ... For `loo()`, arguments of `loo::loo()`. For the other formats of draws, the arguments
#'   of `as_draws()`.
#' @returns A `draws` object, or a `psis_loo` object.
#' @examplesIf requireNamespace("posterior", quietly = TRUE)
#' fit <- sr_fit(Orange, circumference ~ age, subject = "Tree", chains = 2, draws = 200)
#' posterior::summarise_draws(posterior::as_draws(fit))
#' @exportS3Method posterior::as_draws
# nolint start: object_name_linter.
as_draws.sr_fit <- function(x, subjects = FALSE, variable = NULL, regex = FALSE, ...) {
  rlang::check_dots_empty()
  check_flag(subjects, "subjects")
  table <- query_table(x, "table", kind = "draws")
  rows <- get_group_rows(x)
  grouping_name <- format_grouping_name(x)
  prefixes <- ifelse(rows$role == "sd", paste0("sd_", grouping_name, "__"), "b_")
  suffixes <- ifelse(rows$role == "slope", paste0("_", rows$term), "")
  variables <- paste0(prefixes, rows$parameter, suffixes)
  values <- unlist(table[-(1:2)], use.names = FALSE)
  if (subjects) {
    archive <- query_arrays(x, "draws")
    subject_values <- archive$arrays$subject
    is_fitted <- !is.na(subject_values[1, 1, , 1])
    labels <- outer(archive$labels$subjects[is_fitted], archive$labels$parameters, paste, sep = ",")
    variables <- c(variables, paste0(grouping_name, "[", labels, "]"))
    values <- c(values, subject_values[, , is_fitted, ])
  }
  shape <- c(max(table$draw), max(table$chain), length(variables))
  draws <- posterior::as_draws_array(array(values, shape, list(NULL, NULL, make.unique(variables))))
  posterior::subset_draws(draws, variable = variable, regex = regex)
}

#' @rdname as_draws.sr_fit
#' @exportS3Method posterior::as_draws_array
as_draws_array.sr_fit <- function(x, ...) {
  as_draws.sr_fit(x, ...)
}

#' @rdname as_draws.sr_fit
#' @exportS3Method posterior::as_draws_df
as_draws_df.sr_fit <- function(x, ...) {
  posterior::as_draws_df(as_draws.sr_fit(x, ...))
}

#' @rdname as_draws.sr_fit
#' @exportS3Method posterior::as_draws_matrix
as_draws_matrix.sr_fit <- function(x, ...) {
  posterior::as_draws_matrix(as_draws.sr_fit(x, ...))
}

#' @rdname as_draws.sr_fit
#' @exportS3Method loo::loo
loo.sr_fit <- function(x, ...) {
  # nolint end
  log_likelihoods <- query_arrays(x, "log_likelihood")$arrays$log_likelihood
  # Efficiency does not depend on the scale, and a subject's unscaled likelihood underflows.
  likelihoods <- exp(sweep(log_likelihoods, 3, apply(log_likelihoods, 3, max)))
  loo::loo(log_likelihoods, r_eff = loo::relative_eff(likelihoods), ...)
}

# Returns the `arrays` and the `labels` of `kind`. The first axes of an array are draw and chain.
query_arrays <- function(fit, kind) {
  archive <- query_result("arrays", get_handle(fit), kind = kind)
  convert_array <- function(native_array) {
    axes <- seq_along(native_array$shape)
    aperm(array(native_array$values, rev(native_array$shape)), rev(axes)[c(2, 1, axes[-(1:2)])])
  }
  list(arrays = lapply(archive$arrays, convert_array), labels = archive$labels)
}
