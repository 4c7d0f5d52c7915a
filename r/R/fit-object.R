# The `sr_fit` object, and the queries that its methods share.

new_fit <- function(handle, metadata, prototypes) {
  group <- as_table(query_result("table", handle, kind = "group"))
  subjects <- as_table(query_result("table", handle, kind = "subjects"))
  fit <- list(
    formula = metadata$details$formula,
    group = group,
    subjects = restore_column_types(subjects, prototypes),
    warnings = metadata$warnings,
    methods = metadata$details$methods,
    seed = metadata$details$seed
  )
  structure(fit, srkit = handle, class = "sr_fit")
}

get_details <- function(fit) {
  query_result("metadata", get_handle(fit))$details
}

query_table <- function(fit, query, ...) {
  as_table(query_result(query, get_handle(fit), ...))
}

# Returns the group table with each row's `role` ("mean", "slope" or "sd") and its `name`, such as
# "x", "x~age" or "sd(x)".
get_group_rows <- function(fit) {
  rows <- query_table(fit, "table")
  rows$role <- ifelse(duplicated(rows$parameter), "slope", "mean")
  rows$role[get_details(fit)$is_sd_row] <- "sd"
  rows$name <- as.character(rows$parameter)
  rows$name[rows$role == "slope"] <- paste0(rows$parameter, "~", rows$term)[rows$role == "slope"]
  rows$name[rows$role == "sd"] <- paste0("sd(", rows$parameter, ")")[rows$role == "sd"]
  rows
}

# Returns the warnings of `fit` as `critical`, which make its estimates unreliable, and `other`.
split_warnings <- function(fit) {
  details <- get_details(fit)
  is_critical <- seq_along(fit$warnings) <= details$critical_warning_count
  critical <- fit$warnings[is_critical]
  if (!details$overview$converged && length(critical) == 0) {
    critical <- "The fit did not converge, so its estimates are unreliable."
  }
  list(critical = critical, other = fit$warnings[!is_critical])
}
