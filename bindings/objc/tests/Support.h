// A small harness, and the references that the tests compare with.
#import <LinnetKit/LinnetKit.h>

#define CHECK(condition) Check((condition), #condition, __FILE__, __LINE__)

// `call` has `&error` as its last argument.
#define CHECK_FAILS(call, expectedCode, part)                                                  \
  do {                                                                                         \
    NSError* error = nil;                                                                      \
    CHECK(!(call));                                                                            \
    Check(IsError(error, expectedCode, part), error.localizedDescription.UTF8String, __FILE__, \
          __LINE__);                                                                           \
  } while (0)

// Each runs in a pool of its own, and must leave no handle behind.
#define TEST(name)                                                                   \
  static void name(void);                                                            \
  __attribute__((constructor)) static void Add##name(void) { AddTest(#name, name); } \
  static void name(void)

void AddTest(const char* name, void (*test)(void));
void Check(bool holds, const char* what, const char* file, int line);
bool IsError(NSError* error, LNTError code, NSString* part);

NSString* Fixture(NSString* name);
NSString* TemporaryFile(NSString* name);

LNTEngine* RealVoice(void);
// Five speakers with random weights: quick, where the sound does not matter.
LNTEngine* TinyVoice(void);

// What the native command line prints.
NSData* CommandLine(NSArray<NSString*>* arguments);
// The 16-bit samples that it speaks.
NSData* Spoken(NSArray<NSString*>* arguments);

// Whether 16-bit samples are audible, and equal but for rounding.
bool SoundsLike(NSData* expected, NSData* actual);
