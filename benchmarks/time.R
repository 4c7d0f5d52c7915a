# Reads lines of R from standard input. For each, prints the last value as one number.
library(srkit)
options(warn = -1)

# Returns the mean time of `call`, repeated for at least 20 ms.
measure_seconds <- function(call) {
  start <- Sys.time()
  call_count <- 0
  while ((elapsed <- as.double(Sys.time() - start, units = "secs")) < 0.02 || call_count == 0) {
    call()
    call_count <- call_count + 1
  }
  elapsed / call_count
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1)) > 0) {
  cat(format(eval(parse(text = line), globalenv()), digits = 17), "\n")
  flush(stdout())
}
