// R looks for this name, and the call keeps the linker from dropping the Rust library.

void R_init_srkit_extendr(void *dll);

void R_init_srkit(void *dll) {
    R_init_srkit_extendr(dll);
}
