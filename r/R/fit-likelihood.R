#' Likelihood and comparison of fits
#'
#' * `logLik()`: for a fit with a group distribution, the marginal log-likelihood, with the random
#'   effects integrated out as in lme4. A posterior's is at its mean. `df` counts the group means,
#'   slopes and SDs. For other fits it is at the estimates, and `df` counts those of all subjects.
#' * `AIC()` and `BIC()` penalise it. `BIC()` is the `bic` or `ibic` of [sr_compare()], so a
#'   subject's own parameter is penalised by the logarithm of that subject's number of rows.
#' * `anova()`: a table of fits to the same rows, in order of size, with a likelihood-ratio test of
#'   each against the one before. It does not check that fixed settings agree. There is no p-value
#'   for "bayes" or "map", which do not maximise the likelihood, for parameters that are not nested,
#'   or for an added learned term with free rates, whose statistic is not chi-squared. Test that
#'   with `sr_recover(fit, null = )`. Posteriors get the `elpd` of [sr_compare()] instead.
#'
#' @param object A fit from [sr_fit()].
#' @param ... For `BIC()` and `anova()`, more fits.
#' @param test "Chisq" or "LRT", which both name the likelihood-ratio test.
#' @returns As for `lm` or `lmer` fits.
#' @examples
#' line <- sr_fit(cars, dist ~ speed)
#' logLik(line)
#' anova(update(line, . ~ . - speed), line)
#' @importFrom stats logLik
#' @export
logLik.sr_fit <- function(object, ...) {
  details <- get_likelihood_details(object)
  overview <- details$overview
  structure(overview$logLik, df = overview$df, nobs = details$fitted_row_count, class = "logLik")
}

get_likelihood_details <- function(fit) {
  details <- get_details(fit)
  if (is.na(details$overview$logLik)) {
    abort_srkit("a fit with `prior_only` has no likelihood")
  }
  details
}

#' @rdname logLik.sr_fit
#' @importFrom stats BIC
#' @export
BIC.sr_fit <- function(object, ...) {
  fits <- list(object, ...)
  get_bic <- function(fit) {
    if (inherits(fit, "sr_fit")) get_likelihood_details(fit)$overview$BIC else BIC(fit)
  }
  if (length(fits) == 1) {
    return(get_bic(object))
  }
  if (length(unique(vapply(fits, nobs, 0))) > 1) {
    signal_warnings("The fits do not all have the same number of scored rows.")
  }
  data.frame(
    df = vapply(fits, \(fit) attr(logLik(fit), "df"), 0),
    BIC = vapply(fits, get_bic, 0),
    row.names = format_fit_names(substitute(list(object, ...)))
  )
}

# Returns a distinct name for each argument of `call`: its keyword, its variable or its index.
format_fit_names <- function(call) {
  arguments <- as.list(call)[-1]
  format_name <- function(keyword, argument, index) {
    is_short <- is.language(argument) && nchar(deparse1(argument)) <= 30
    if (nzchar(keyword)) keyword else if (is_short) deparse1(argument) else paste0("fit", index)
  }
  make.unique(unlist(Map(format_name, rlang::names2(arguments), arguments, seq_along(arguments))))
}

#' @rdname logLik.sr_fit
#' @importFrom stats anova
#' @export
anova.sr_fit <- function(object, ..., test = "Chisq") {
  if (!isTRUE(test %in% c("Chisq", "LRT"))) {
    abort_srkit("`test` must be \"Chisq\" or \"LRT\", not ", deparse1(test))
  }
  fits <- stats::setNames(list(object, ...), format_fit_names(substitute(list(object, ...))))
  if (length(fits) < 2) {
    abort_srkit("anova() compares two or more fits, as in anova(update(fit, . ~ . - x), fit)")
  }
  fits <- load_named_fits(fits)
  fits <- fits[order(vapply(fits, \(fit) attr(logLik(fit), "df"), 0))]
  comparison <- sr_compare(fits)
  overview <- vctrs::vec_rbind(!!!unname(lapply(fits, glance)))
  table <- data.frame(
    npar = overview$df, overview[c("AIC", "BIC", "logLik")], row.names = names(fits)
  )
  heading <- c("Models:", paste0(names(fits), ": ", vapply(fits, \(fit) fit$formula, "")))
  if ("elpd" %in% names(comparison)) {
    table <- cbind(table, comparison[startsWith(names(comparison), "elpd")])
  } else {
    table$Chisq <- c(NA, pmax(2 * diff(table$logLik), 0))
    table$Df <- c(NA, diff(table$npar))
    reasons <- unlist(Map(explain_invalid_test, fits[-length(fits)], fits[-1]))
    p_values <- stats::pchisq(table$Chisq, table$Df, lower.tail = FALSE)
    table[["Pr(>Chisq)"]] <- replace(p_values, c(TRUE, !is.na(reasons)), NA)
    notes <- sprintf("%s has no p-value: %s.", names(fits)[-1], reasons)
    heading <- c(heading, notes[!is.na(reasons)])
  }
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

# Returns why a chi-squared test of `larger` against `smaller` is invalid, or NA.
explain_invalid_test <- function(smaller, larger) {
  overviews <- rbind(glance(smaller), glance(larger))
  is_nested <- all(names(fixef(smaller)) %in% names(fixef(larger))) && diff(overviews$df) > 0 &&
    overviews$family[[1]] == overviews$family[[2]]
  added_scales <- get_details(larger)$scales[!names(coef(larger)) %in% names(coef(smaller))]
  if (any(overviews$method %in% c("bayes", "map"))) {
    "bayes and map do not maximise the likelihood"
  } else if (!is_nested) {
    "the fit before it is not nested in it"
  } else if ("Weight" %in% added_scales && any(c("Fraction", "Discount") %in% added_scales)) {
    "it adds a term with free rates, so use sr_recover(null = )"
  } else {
    NA_character_
  }
}
