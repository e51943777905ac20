#import "LNTInternal.h"

typedef linnet_status (*PortReader)(const linnet_model* model, size_t index, linnet_port* port);

NSData* LNTReadTensor(const linnet_tensor* tensor, linnet_dtype dtype, NSError** error) {
  linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
  if (!LNTCheck(linnet_tensor_get_info(tensor, &info), error)) return nil;
  const uint64_t bits = (uint64_t)info.element_count * linnet_dtype_bits(dtype);
  NSMutableData* data = [NSMutableData dataWithLength:(NSUInteger)((bits + 7) / 8)];
  return LNTCheck(linnet_tensor_read(tensor, dtype, data.mutableBytes, data.length), error) ? data
                                                                                            : nil;
}

// Zeros that last as long as the autorelease pool.
static void* Scratch(size_t count, size_t size) {
  NSMutableData* data = [NSMutableData dataWithLength:count * size];
  return data.mutableBytes;
}

static NSArray<NSString*>* PortNames(const linnet_model* model, PortReader reader, size_t count,
                                     NSError** error) {
  NSMutableArray<NSString*>* names = [NSMutableArray arrayWithCapacity:count];
  for (size_t index = 0; index < count; ++index) {
    linnet_port port = LINNET_PORT_INIT;
    if (!LNTCheck(reader(model, index, &port), error)) return nil;
    [names addObject:LNTString(port.name)];
  }
  return names;
}

@interface LNTTensor ()
// Takes over the handle.
- (instancetype)initWithTensor:(linnet_tensor*)tensor;
- (linnet_tensor*)handle;
@end

@implementation LNTTensor

@synthesize type = _type;
@synthesize shape = _shape;
@synthesize elementCount = _elementCount;

- (instancetype)initWithTensor:(linnet_tensor*)tensor {
  if ((self = [super init]) == nil) return nil;
  _tensor = tensor;
  linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
  linnet_tensor_get_info(tensor, &info);  // it cannot fail for a live handle
  NSMutableArray<NSNumber*>* shape = [NSMutableArray array];
  for (size_t axis = 0; axis < info.rank; ++axis) [shape addObject:@(info.shape[axis])];
  _type = (LNTDataType)info.dtype;
  _shape = [shape copy];
  _elementCount = info.element_count;
  return self;
}

- (instancetype)initWithType:(LNTDataType)type
                       shape:(NSArray<NSNumber*>*)shape
                        data:(NSData*)data
                       error:(NSError**)error {
  int64_t* sizes = Scratch(shape.count, sizeof *sizes);
  size_t rank = 0;
  for (NSNumber* size in shape) sizes[rank++] = size.longLongValue;
  linnet_tensor* tensor = NULL;
  const linnet_status status = linnet_tensor_create_from((linnet_dtype)type, sizes, rank,
                                                         data.bytes, data.length, NULL, &tensor);
  if (LNTCheck(status, error)) return [self initWithTensor:tensor];
  LNT_RELEASE(self);
  return nil;
}

- (void)dealloc {
  linnet_tensor_destroy(_tensor);
  LNT_RELEASE(_shape);
  LNT_SUPER_DEALLOC();
}

- (linnet_tensor*)handle {
  return _tensor;
}

- (NSData*)dataAsType:(LNTDataType)type error:(NSError**)error {
  return LNTReadTensor(_tensor, (linnet_dtype)type, error);
}

@end

@implementation LNTModel

@synthesize inputNames = _inputNames;
@synthesize outputNames = _outputNames;

- (instancetype)initWithName:(NSString*)name
                     options:(LNTLoadOptions*)options
                       error:(NSError**)error {
  if ((self = [super init]) == nil) return nil;
  const char* text = LNTCString(name, @"the name", error);
  linnet_model_options settings;
  if (text != NULL && LNTReadLoadOptions(options, &settings, error)) {
    const linnet_status status = linnet_model_load(text, &settings, &_model);
    if (LNTCheck(status, error) && [self prepareAndReturnError:error]) return self;
  }
  LNT_RELEASE(self);
  return nil;
}

- (instancetype)initWithData:(NSData*)data options:(LNTLoadOptions*)options error:(NSError**)error {
  if ((self = [super init]) == nil) return nil;
  linnet_model_options settings;
  if (LNTReadLoadOptions(options, &settings, error)) {
    const linnet_status status =
        linnet_model_load_memory(data.bytes, data.length, &settings, &_model);
    if (LNTCheck(status, error) && [self prepareAndReturnError:error]) return self;
  }
  LNT_RELEASE(self);
  return nil;
}

- (BOOL)prepareAndReturnError:(NSError**)error {
  linnet_model_info info = LINNET_MODEL_INFO_INIT;
  if (!LNTCheck(linnet_model_get_info(_model, &info), error)) return NO;
  _inputNames = [PortNames(_model, linnet_model_get_input, info.input_count, error) copy];
  _outputNames = [PortNames(_model, linnet_model_get_output, info.output_count, error) copy];
  if (_inputNames == nil || _outputNames == nil) return NO;
  return LNTCheck(linnet_session_create(_model, NULL, &_session), error);
}

- (void)dealloc {
  linnet_session_destroy(_session);
  linnet_model_destroy(_model);
  LNT_RELEASE(_inputNames);
  LNT_RELEASE(_outputNames);
  LNT_SUPER_DEALLOC();
}

- (NSDictionary<NSString*, LNTTensor*>*)runWithInputs:(NSDictionary<NSString*, LNTTensor*>*)inputs
                                                error:(NSError**)error {
  // ARC does not know that the handles need their tensors.
  __attribute__((objc_precise_lifetime)) NSDictionary<NSString*, LNTTensor*>* kept = inputs;
  linnet_named_tensor* given = Scratch(kept.count, sizeof *given);
  size_t givenCount = 0;
  for (NSString* name in kept) {
    const char* text = LNTCString(name, @"an input's name", error);
    if (text == NULL) return nil;
    LNTTensor* tensor = [kept objectForKey:name];
    given[givenCount++] = (linnet_named_tensor){text, [tensor handle]};
  }

  const size_t count = _outputNames.count;
  linnet_tensor** results = Scratch(count, sizeof *results);
  @synchronized(self) {
    const linnet_status status =
        linnet_session_run(_session, given, givenCount, NULL, count, results);
    if (!LNTCheck(status, error)) return nil;
  }
  NSMutableDictionary<NSString*, LNTTensor*>* outputs = [NSMutableDictionary dictionary];
  for (size_t index = 0; index < count; ++index) {
    if (results[index] == NULL) continue;
    LNTTensor* tensor = [[LNTTensor alloc] initWithTensor:results[index]];
    [outputs setObject:LNT_AUTORELEASE(tensor) forKey:[_outputNames objectAtIndex:index]];
  }
  return outputs;
}

@end
