#import "Support.h"

#include <stdio.h>
#include <stdlib.h>

enum { kMaxTests = 64 };

static struct {
  const char* name;
  void (*run)(void);
} tests[kMaxTests];
static int testCount;
static int failures;

static NSString* program;
static NSString* fixtures;
static NSString* temporaryFolder;

void AddTest(const char* name, void (*test)(void)) {
  if (testCount == kMaxTests) abort();
  tests[testCount].name = name;
  tests[testCount++].run = test;
}

void Check(bool holds, const char* what, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, what != NULL ? what : "there is no error");
  __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
}

bool IsError(NSError* error, LNTError code, NSString* part) {
  return [error.domain isEqual:LNTErrorDomain] && error.code == code &&
         [error.localizedDescription rangeOfString:part options:NSLiteralSearch].location !=
             NSNotFound;
}

NSString* Fixture(NSString* name) { return [fixtures stringByAppendingPathComponent:name]; }

NSString* TemporaryFile(NSString* name) {
  return [temporaryFolder stringByAppendingPathComponent:name];
}

static LNTEngine* Load(NSString* voice) {
  NSError* error = nil;
  LNTEngine* engine = [[LNTEngine alloc] initWithVoice:voice options:nil error:&error];
  if (engine == nil) [NSException raise:@"Load" format:@"%@", error.localizedDescription];
  return [engine autorelease];
}

LNTEngine* RealVoice(void) { return Load(@"en_US-ljspeech-medium"); }
LNTEngine* TinyVoice(void) { return Load(Fixture(@"lef/voice-mixed.lef")); }

NSData* CommandLine(NSArray<NSString*>* arguments) {
  NSTask* task = [[NSTask new] autorelease];
  NSPipe* output = [NSPipe pipe];
  [task setLaunchPath:program];
  [task setArguments:arguments];
  [task setStandardOutput:output];
  [task launch];
  NSData* printed = [[output fileHandleForReading] readDataToEndOfFile];
  [task waitUntilExit];
  CHECK([task terminationStatus] == 0);
  return printed;
}

NSData* Spoken(NSArray<NSString*>* arguments) {
  return CommandLine([@[ @"speak", @"--raw" ] arrayByAddingObjectsFromArray:arguments]);
}

bool SoundsLike(NSData* expected, NSData* actual) {
  if (expected.length != actual.length) return false;
  const int16_t* left = expected.bytes;
  const int16_t* right = actual.bytes;
  bool isAudible = false;
  for (size_t index = 0; index < expected.length / sizeof *left; ++index) {
    if (abs(left[index] - right[index]) > 2) return false;
    isAudible |= abs(left[index]) > 1000;
  }
  return isAudible;
}

int main(int count, char** arguments) {
  if (count != 3) {
    fprintf(stderr, "Usage: objc_test LINNET FIXTURES\n");
    return 2;
  }
  @autoreleasepool {
    program = @(arguments[1]);
    fixtures = @(arguments[2]);
    temporaryFolder =
        [NSTemporaryDirectory() stringByAppendingPathComponent:[[NSUUID UUID] UUIDString]];
    NSFileManager* files = [NSFileManager defaultManager];
    CHECK([files createDirectoryAtPath:temporaryFolder
           withIntermediateDirectories:YES
                            attributes:nil
                                 error:NULL]);
    for (int index = 0; index < testCount; ++index) {
      const int before = failures;
      @autoreleasepool {
        tests[index].run();
        [LNTLinnet setPhonemizer:nil];
      }
      CHECK(LNTLinnet.liveHandleCount == 0);
      if (failures > before) fprintf(stderr, "%s failed\n", tests[index].name);
    }
    [files removeItemAtPath:temporaryFolder error:NULL];
  }
  printf("%d tests, %d failed checks\n", testCount, failures);
  return testCount == 0 || failures > 0;
}
