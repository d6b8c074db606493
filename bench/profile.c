/* Lets Python save the profile of a library that was built with -fprofile-generate. */
void __llvm_profile_set_filename(const char *path);
int __llvm_profile_write_file(void);

void save_profile(const char *path) {
    __llvm_profile_set_filename(path);
    __llvm_profile_write_file();
    /* It is written again when the process ends. */
    __llvm_profile_set_filename("/dev/null");
}
