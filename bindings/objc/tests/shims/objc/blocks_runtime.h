// GNUstep includes this where blocks are on, but GCC's runtime lacks it.
#include <Block.h>
