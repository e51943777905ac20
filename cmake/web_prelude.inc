// Comes before every file that Emscripten compiles. Its libc++ makes classes of the iterators of
// array and string_view. This leaves them pointers, as on Linux, Android and Apple's systems. The
// compiled part of libc++ takes neither.
#include <version>
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_ARRAY
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_STRING_VIEW
