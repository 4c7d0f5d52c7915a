library(testthat)
library(srkit)

test_check("srkit")
