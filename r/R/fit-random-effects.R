#' Random effects of a fit
#'
#' These need a fit by "bayes" or "hierarchical". Both are on the fitting scale, and their generics
#' are those of nlme, which lme4 and brms share.
#'
#' * `ranef()`: each subject's deviations from the group means at their covariates.
#' * `VarCorr()`: the covariance of those deviations. They are independent with the numeric
#'   regressors centred, so the only correlations are those that the centring implies.
#'
#' @param x,object A fit from [sr_fit()], or a result of `VarCorr()`.
#' @param sigma,row.names,optional,... Not used.
#' @param digits The number of significant digits.
#' @returns As in lme4, a list with one element, named after the `subject` columns. For `ranef()` it
#'   is a data frame with a row for each subject. For `VarCorr()` it is a matrix with the attributes
#'   `stddev` and `correlation`.
#' @examples
#' fit <- sr_fit(ChickWeight, weight ~ Time, subject = "Chick", method = "hierarchical")
#' head(ranef(fit)$Chick)
#' VarCorr(fit)
#' @export
ranef.sr_fit <- function(object, ...) {
  rlang::check_dots_empty()
  table <- as.data.frame(query_table(object, "random_effects"))
  key_indices <- seq_len(get_details(object)$subject_column_count)
  rownames(table) <- make.unique(do.call(paste, c(unname(table[key_indices]), sep = ":")))
  stats::setNames(list(table[-key_indices]), format_grouping_name(object))
}

format_grouping_name <- function(fit) {
  paste(names(fit$subjects)[seq_len(get_details(fit)$subject_column_count)], collapse = ":")
}

#' @rdname ranef.sr_fit
#' @export
VarCorr.sr_fit <- function(x, sigma = 1, ...) {
  rlang::check_dots_empty()
  covariance <- query_matrix(x, "random_covariance", names(coef(x)))
  sds <- sqrt(diag(covariance))
  correlation <- covariance / pmax(outer(sds, sds), .Machine$double.xmin)
  diag(correlation) <- 1
  components <- list(structure(covariance, stddev = sds, correlation = correlation))
  structure(components, names = format_grouping_name(x), sc = find_sigma(x), class = "sr_varcorr")
}

# nolint start: object_name_linter.
#' @rdname ranef.sr_fit
#' @export
as.data.frame.sr_varcorr <- function(x, row.names = NULL, optional = FALSE, ...) {
  # nolint end
  covariance <- x[[1]]
  pairs <- which(lower.tri(covariance) & covariance != 0, arr.ind = TRUE)
  parameters <- rownames(covariance)
  residual_sd <- attr(x, "sc")
  table <- data.frame(
    grp = names(x),
    var1 = c(parameters, parameters[pairs[, 2]]),
    var2 = c(rep(NA_character_, length(parameters)), parameters[pairs[, 1]]),
    vcov = unname(c(diag(covariance), covariance[pairs])),
    sdcor = unname(c(attr(covariance, "stddev"), attr(covariance, "correlation")[pairs]))
  )
  if (!is.null(residual_sd)) {
    table[nrow(table) + 1, ] <- list("Residual", NA, NA, residual_sd^2, residual_sd)
  }
  table
}

#' @rdname ranef.sr_fit
#' @export
print.sr_varcorr <- function(x, digits = 4, ...) {
  table <- as.data.frame(x)
  is_correlation <- !is.na(table$var2)
  cells <- cbind(
    Groups = ifelse(duplicated(table$grp), "", table$grp),
    Name = ifelse(is_correlation, paste0(table$var1, ", ", table$var2), table$var1),
    Std.Dev. = ifelse(is_correlation, NA, signif(table$sdcor, digits)),
    Corr = if (any(is_correlation)) ifelse(is_correlation, sprintf("%.2f", table$sdcor), NA)
  )
  rownames(cells) <- rep("", nrow(cells))
  print(cells, quote = FALSE, na.print = "")
  invisible(x)
}
