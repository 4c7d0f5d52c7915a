# Validation of the arguments that R code uses. The Rust library validates all the others.

check_number <- function(value, name) {
  if (!is.numeric(value) || length(value) != 1 || !is.finite(value)) {
    abort_srkit("`", name, "` must be one number, not ", deparse1(value, nlines = 1))
  }
}

check_flag <- function(value, name) {
  if (!rlang::is_bool(value)) {
    abort_srkit("`", name, "` must be TRUE or FALSE, not ", deparse1(value, nlines = 1))
  }
}

check_count <- function(value, name) {
  check_number(value, name)
  if (value < 1 || abs(value - round(value)) > 1e-7) {
    abort_srkit("`", name, "` must be a positive integer, not ", value)
  }
}

check_state <- function(value, name, sr_matrix) {
  check_number(value, name)
  if (!value %in% seq_len(NROW(sr_matrix))) {
    abort_srkit("`", name, "` must be a state from 1 to ", NROW(sr_matrix), ", not ", value)
  }
}

check_rates <- function(values, name) {
  if (!is.numeric(values) || length(values) == 0) {
    abort_srkit("`", name, "` must be one or more numbers")
  }
  out_of_range <- values[is.na(values) | values < 0 | values > 1]
  if (length(out_of_range) > 0) {
    abort_srkit("`", name, "` must be from 0 to 1, not ", out_of_range[[1]])
  }
}

check_columns <- function(table, required, name) {
  if (!is.data.frame(table)) {
    abort_invalid_type(paste0("`", name, "`"), "a data frame", table)
  }
  missing_columns <- setdiff(required, names(table))
  if (length(missing_columns) > 0) {
    abort_srkit("`", name, "` has no column \"", missing_columns[[1]], "\"", kind = "data")
  }
}
