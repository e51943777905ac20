package linnet;

/** The types of elements. Those of fewer than 8 bits are packed, lowest bits first, as in ONNX. */
public enum DataType {
  /** That of a port that is no tensor, or a type that only a newer library has. */
  UNDEFINED(0),
  FLOAT32(1),
  UINT8(2),
  INT8(3),
  UINT16(4),
  INT16(5),
  INT32(6),
  INT64(7),
  STRING(8),
  BOOL(9),
  FLOAT16(10),
  FLOAT64(11),
  UINT32(12),
  UINT64(13),
  BFLOAT16(16),
  FLOAT8_E4M3FN(17),
  FLOAT8_E4M3FNUZ(18),
  FLOAT8_E5M2(19),
  FLOAT8_E5M2FNUZ(20),
  UINT4(21),
  INT4(22),
  FLOAT4_E2M1(23),
  FLOAT8_E8M0(24),
  UINT2(25),
  INT2(26),
  FLOAT6_E2M3(27),
  FLOAT6_E3M2(28);

  private final int code;

  DataType(int code) {
    this.code = code;
  }

  /** Its number in ONNX and in the C API. */
  public int code() {
    return code;
  }

  static DataType of(int code) {
    for (DataType type : values()) {
      if (type.code == code) return type;
    }
    return UNDEFINED;
  }
}
