# Calls into the Rust library, and the conversion of its responses to values and conditions.

.onLoad <- function(libname, pkgname) {
  .Call(wrap__register_altrep_class)
}

abort_srkit <- function(..., kind = "usage") {
  rlang::abort(
    paste0(...),
    class = c(paste0("srkit_", kind, "_error"), "srkit_error"),
    call = find_entry_call()
  )
}

# Returns the outermost call into this package, which is the user's call.
find_entry_call <- function() {
  frames <- sys.frames()
  namespace <- topenv(environment(abort_srkit))
  is_in_package <- vapply(frames, \(frame) identical(parent.env(frame), namespace), NA)
  sys.call(which(is_in_package)[[1]])
}

# Calls `routine` with a progress callback. Rust invokes the callback periodically, and cancels the
# call if it returns FALSE.
call_native <- function(routine) {
  state <- new.env()
  cancel_call <- function(condition) {
    state$condition <- condition
    FALSE
  }
  callback <- function(task, fraction) {
    tryCatch(show_progress(state, task, fraction), interrupt = cancel_call, error = cancel_call)
  }
  on.exit(if (!is.null(state$bar)) cli::cli_progress_done(state$bar))

  response <- routine(callback)
  if (inherits(state$condition, "error")) {
    stop(state$condition)
  }
  if (identical(response$kind, "cancelled") || !is.null(state$condition)) {
    rlang::interrupt()
  }
  if (!is.null(response$error)) {
    abort_srkit(response$error, kind = response$kind)
  }
  signal_warnings(response$warnings)
  response$value
}

show_progress <- function(state, task, fraction) {
  # R checks for a pending interrupt in Sys.sleep().
  Sys.sleep(0)
  if (interactive()) {
    state$bar <- state$bar %||%
      cli::cli_progress_bar(total = 1000, auto_terminate = FALSE, .auto_close = FALSE)
    cli::cli_progress_update(set = round(1000 * fraction), status = task, id = state$bar)
  }
  TRUE
}

# Returns the arguments of the calling function, except the first and `...`.
collect_options <- function(frame = parent.frame()) {
  mget(setdiff(names(formals(sys.function(sys.parent())))[-1], "..."), envir = frame)
}

run_command <- function(command, source, options) {
  force(source)
  options <- lapply(options, as_option)
  call_native(\(callback) .Call(wrap__run_command, command, source, options, callback))
}

# Runs `query` on a result. `handle` is an environment, so that a restored pointer is cached.
query_result <- function(query, handle, ...) {
  options <- lapply(list(..., threads = handle$threads), as_utf8)
  pointer <- get_valid_pointer(handle)
  call_native(\(callback) .Call(wrap__query_result, query, pointer, options, callback))
}

get_valid_pointer <- function(handle) {
  handle$pointer <- call_native(\(callback) {
    .Call(wrap__restore_pointer, handle$class, handle$pointer, handle$saved, callback)
  })
  handle$pointer
}

as_option <- function(value) {
  if (inherits(value, "igraph.vs")) {
    value <- igraph::as_ids(value)
  }
  is_classed <- inherits(value, c("Date", "POSIXt", "integer64"))
  if (is_classed) as_native_vector(value) else as_utf8(value)
}

as_utf8 <- function(value) {
  if (is.character(value)) enc2utf8(value) else value
}

resolve_seed <- function(seed) {
  seed %||% sample.int(.Machine$integer.max, 1)
}

# Returns native `columns` as a tibble. A text column arrives as its levels and indices into them.
as_table <- function(columns) {
  decode_column <- \(column) if (is.list(column)) column[[1]][column[[2]]] else column
  tibble::new_tibble(lapply(columns, decode_column))
}
