#' Summarise a fit
#'
#' The summary has the group means on the natural scale with their intervals, and then the slopes
#' and the SDs between subjects on the fitting scale. A warning that makes the estimates unreliable,
#' such as one of divergences or of chains that did not converge, is printed first.
#'
#' @param x,object A fit from [sr_fit()], or its summary.
#' @param level The probability of the intervals.
#' @param digits The number of significant digits.
#' @param ... Not used.
#' @returns A list of the class `summary.sr_fit`, with the data frames `means`, `slopes` and `sds`,
#'   the `overview` of `glance()`, and the `warnings`.
#' @examples
#' summary(sr_fit(cars, dist ~ speed), level = 0.9)
#' @export
summary.sr_fit <- function(object, level = 0.95, ...) {
  rlang::check_dots_empty()
  rows <- get_group_rows(object)
  intervals <- compute_intervals(object, level)
  is_mean <- rows$role == "mean"
  table <- data.frame(
    estimate = ifelse(is_mean, rows$natural, rows$estimate),
    lower = ifelse(is_mean, intervals$natural_lower, intervals$lower),
    upper = ifelse(is_mean, intervals$natural_upper, intervals$upper),
    rows[c("p", "rhat", "ess")],
    row.names = make.unique(rows$name)
  )
  sds <- table[rows$role == "sd", ]
  if (nrow(sds) == 0) {
    has_variance <- is_mean & !is.na(rows$variance)
    sds <- data.frame(
      estimate = sqrt(rows$variance[has_variance]),
      row.names = sprintf("sd(%s)", rows$name[has_variance])
    )
  }
  summary <- list(
    heading = format_heading(object),
    means = table[is_mean, ],
    slopes = table[rows$role == "slope", ],
    sds = sds,
    level = level,
    overview = glance(object),
    warnings = split_warnings(object)
  )
  structure(summary, class = "summary.sr_fit")
}

#' @rdname summary.sr_fit
#' @export
print.summary.sr_fit <- function(x, digits = 3, ...) {
  interval_type <- if (x$overview$method == "bayes") "credible" else "confidence"
  titles <- c(
    means = sprintf(
      "%s on the natural scale, with %s%% %s intervals:",
      if (x$overview$subjects > 1) "Group means" else "Estimates", 100 * x$level, interval_type
    ),
    slopes = "Slopes on the fitting scale:",
    sds = "SDs between subjects on the fitting scale:"
  )
  writeLines(c(sprintf("Warning: %s\n", x$warnings$critical), x$heading))
  for (name in names(Filter(nrow, x[names(titles)]))) {
    writeLines(c("", titles[[name]]))
    # A tail probability from draws is too coarse to print as a p-value.
    table <- x[[name]][interval_type == "confidence" | names(x[[name]]) != "p"]
    print(format_estimates(table, digits), quote = FALSE, right = TRUE)
  }
  if (!is.na(x$overview$logLik)) {
    criteria <- x$overview[c("logLik", "df", "AIC", "BIC")]
    writeLines(do.call(sprintf, c("\nlogLik %.1f (df %d), AIC %.1f, BIC %.1f", unname(criteria))))
  }
  writeLines(sprintf("\nWarning: %s", x$warnings$other))
  invisible(x)
}

# Returns `table` as a character matrix, without the columns that have no value.
format_estimates <- function(table, digits) {
  format_column <- function(name) {
    values <- table[[name]]
    text <- switch(name,
      rhat = sprintf("%.3f", values),
      ess = sprintf("%.0f", values),
      p = ifelse(values < 0.001, "<0.001", sprintf("%.3f", values)),
      vapply(values, format, "", digits = digits)
    )
    replace(text, is.na(values), if (name == "estimate") "NA" else "")
  }
  column_names <- union("estimate", names(Filter(\(values) !all(is.na(values)), table)))
  cells <- unlist(lapply(column_names, format_column))
  matrix(cells, nrow(table), dimnames = list(rownames(table), column_names))
}

format_heading <- function(fit) {
  metadata <- query_result("metadata", get_handle(fit))
  c(metadata$details$input_summary, gsub("[[:cntrl:]]", " ", fit$formula), metadata$summary)
}

#' @export
print.sr_fit <- function(x, ...) {
  warnings <- split_warnings(x)
  writeLines(c(sprintf("Warning: %s\n", warnings$critical), format_heading(x), ""))
  writeLines(c(get_details(x)$preview, sprintf("\nWarning: %s", warnings$other)))
  invisible(x)
}
