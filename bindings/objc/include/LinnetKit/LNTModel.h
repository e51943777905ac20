#import <LinnetKit/LNTBase.h>
#import <LinnetKit/LNTOptions.h>

NS_ASSUME_NONNULL_BEGIN

struct linnet_model;
struct linnet_session;
struct linnet_tensor;

// clang-format off
/// The numbers are ONNX's. Its narrower types have no names here, but may be given by number.
typedef NS_ENUM(int32_t, LNTDataType) {
  LNTDataTypeFloat32 = 1,
  LNTDataTypeUInt8 NS_SWIFT_NAME(uint8) = 2,
  LNTDataTypeInt8 = 3,
  LNTDataTypeUInt16 NS_SWIFT_NAME(uint16) = 4,
  LNTDataTypeInt16 = 5,
  LNTDataTypeInt32 = 6,
  LNTDataTypeInt64 = 7,
  LNTDataTypeBool = 9,
  LNTDataTypeFloat16 = 10,
  LNTDataTypeFloat64 = 11,
  LNTDataTypeUInt32 NS_SWIFT_NAME(uint32) = 12,
  LNTDataTypeUInt64 NS_SWIFT_NAME(uint64) = 13,
  LNTDataTypeBFloat16 NS_SWIFT_NAME(bfloat16) = 16,
} NS_SWIFT_NAME(DataType);
// clang-format on

/// A row-major array of numbers, which never changes.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(Tensor)
@interface LNTTensor : NSObject {
 @private
  struct linnet_tensor* _tensor;
  LNTDataType _type;
  NSArray<NSNumber*>* _shape;
  NSUInteger _elementCount;
}

/// Copies the data, which must have just the shape's elements. An empty shape makes a scalar.
- (nullable instancetype)initWithType:(LNTDataType)type
                                shape:(NSArray<NSNumber*>*)shape
                                 data:(NSData*)data
                                error:(NSError**)error NS_SWIFT_NAME(init(type:shape:data:));

- (instancetype)init LNT_UNAVAILABLE;

@property(nonatomic, readonly) LNTDataType type;
@property(nonatomic, readonly) NSArray<NSNumber*>* shape;
@property(nonatomic, readonly) NSUInteger elementCount;

/// A copy of the elements, converted to any type. Integers round and saturate.
- (nullable NSData*)dataAsType:(LNTDataType)type error:(NSError**)error NS_SWIFT_NAME(data(as:));

@end

/// Any ONNX or LEF model whose inputs and outputs are tensors of numbers.
NS_SWIFT_SENDABLE
NS_SWIFT_NAME(Model)
@interface LNTModel : NSObject {
 @private
  struct linnet_model* _model;
  struct linnet_session* _session;
  NSArray<NSString*>* _inputNames;
  NSArray<NSString*>* _outputNames;
}

/// Takes what the command line would: a path, or "owner/name", which is downloaded once.
- (nullable instancetype)initWithName:(NSString*)name
                              options:(nullable LNTLoadOptions*)options
                                error:(NSError**)error NS_SWIFT_NAME(init(name:options:));

/// Copies the bytes of a LEF file, or of an ONNX file without external data.
- (nullable instancetype)initWithData:(NSData*)data
                              options:(nullable LNTLoadOptions*)options
                                error:(NSError**)error NS_SWIFT_NAME(init(data:options:));

- (instancetype)init LNT_UNAVAILABLE;

@property(nonatomic, readonly) NSArray<NSString*>* inputNames;
@property(nonatomic, readonly) NSArray<NSString*>* outputNames;

/// Gives every output but the optional ones that are absent. Threads take turns.
- (nullable NSDictionary<NSString*, LNTTensor*>*)runWithInputs:
                                                     (NSDictionary<NSString*, LNTTensor*>*)inputs
                                                         error:(NSError**)error
    NS_SWIFT_NAME(run(_:));

@end

NS_ASSUME_NONNULL_END
