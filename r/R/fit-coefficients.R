#' Coefficients of a fit
#'
#' The group mean of a parameter `x` is called `x`, its slope on a covariate `x~age`, and its SD
#' between subjects `sd(x)`. The fitting scale is the probit of a rate and the logarithm of a
#' dispersion. A weight is the same on both scales.
#'
#' * `coef()`: the group means, on the natural scale.
#' * `fixef()`: the group means and slopes, on the fitting scale. The means are at the average
#'   covariates.
#' * `vcov()`: the covariance of `fixef()`, whose diagonal is the squared standard errors. A fit
#'   with pooled rates has none.
#' * `confint()`: quantiles of the draws of a posterior, and otherwise t intervals.
#' * `sigma()`: the group mean of `sigma`, on the natural scale.
#'
#' @param object A fit from [sr_fit()].
#' @param parm Names or indices of coefficients. Default: all.
#' @param level The probability of the intervals.
#' @param scale The scale of the means: "natural" as in `coef()`, or "fitting" as in `fixef()`.
#'   Slopes and SDs are always on the fitting scale.
#' @param ... Not used.
#' @returns A vector or a matrix.
#' @seealso [ranef.sr_fit()]
#' @examples
#' fit <- sr_fit(cars, dist ~ speed)
#' confint(fit, "speed", level = 0.9)
#' vcov(fit)
#' @importFrom stats coef
#' @export
coef.sr_fit <- function(object, ...) {
  means <- object$group[!duplicated(object$group$parameter), ]
  stats::setNames(means$natural, means$parameter)
}

#' @rdname coef.sr_fit
#' @export
fixef.sr_fit <- function(object, ...) {
  rlang::check_dots_empty()
  rows <- get_group_rows(object)
  stats::setNames(rows$estimate, rows$name)[rows$role != "sd"]
}

#' @rdname coef.sr_fit
#' @importFrom stats vcov
#' @export
vcov.sr_fit <- function(object, ...) {
  query_matrix(object, "covariance", names(fixef(object)))
}

query_matrix <- function(fit, query, labels) {
  matrix(query_result(query, get_handle(fit)), length(labels), dimnames = list(labels, labels))
}

#' @rdname coef.sr_fit
#' @importFrom stats confint
#' @export
confint.sr_fit <- function(object, parm = NULL, level = 0.95, scale = c("natural", "fitting"),
                           ...) {
  rlang::check_dots_empty()
  rows <- get_group_rows(object)
  intervals <- as.matrix(compute_intervals(object, level))
  is_natural <- rows$role == "mean" & rlang::arg_match(scale) == "natural"
  limits <- intervals[, c("lower", "upper"), drop = FALSE]
  limits[is_natural, ] <- intervals[is_natural, c("natural_lower", "natural_upper")]
  percentages <- format(50 * (1 + c(-level, level)), trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(limits) <- list(rows$name, paste(percentages, "%"))
  limits[match_coefficients(parm %||% rows$name, rows$name), , drop = FALSE]
}

# Returns the limits of each row of the group table. `name` is the caller's name for `level`.
compute_intervals <- function(fit, level, name = "level") {
  check_number(level, name)
  if (level <= 0 || level >= 1) {
    abort_srkit("`", name, "` must be between 0 and 1, not ", level)
  }
  query_table(fit, "intervals", level = level)
}

match_coefficients <- function(parm, coefficient_names) {
  indices <- match(parm, if (is.numeric(parm)) seq_along(coefficient_names) else coefficient_names)
  if (anyNA(indices)) {
    abort_srkit(
      "`parm` ", deparse1(parm[is.na(indices)][[1]]), " is not a coefficient; the coefficients ",
      "are ", toString(dQuote(coefficient_names, FALSE))
    )
  }
  indices
}

#' @rdname coef.sr_fit
#' @importFrom stats sigma
#' @export
sigma.sr_fit <- function(object, ...) {
  find_sigma(object) %||%
    abort_srkit("the family ", get_details(object)$overview$family, " has no parameter sigma")
}

# Returns the group mean or the fixed value of sigma, or NULL. A weight may also have that name.
find_sigma <- function(fit) {
  dispersions <- coef(fit)[get_details(fit)$scales == "Positive"]
  if ("sigma" %in% names(dispersions)) dispersions[["sigma"]] else get_details(fit)$fixed_sigma
}
