/**
 * Speech, and ONNX and LEF models, on the device. Start with {@link linnet.Engine} or
 * {@link linnet.Model}.
 *
 * <p>Failures are {@link linnet.LinnetException}s. No argument may be null unless its comment says
 * so. Text with a NUL or a lone surrogate is refused. Any thread may use any object, but for the
 * options, which are plain mutable values that each call copies.
 */
package linnet;
