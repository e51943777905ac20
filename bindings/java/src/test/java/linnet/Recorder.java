package linnet;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/** Keeps a stream's events. */
class Recorder implements StreamListener {
  final List<Audio> chunks = new CopyOnWriteArrayList<>();
  final List<Timing> timings = new CopyOnWriteArrayList<>();
  final List<LinnetException> failures = new CopyOnWriteArrayList<>();
  final AtomicInteger ends = new AtomicInteger();
  final AtomicInteger cancels = new AtomicInteger();

  @Override
  public void onAudio(SpeechStream stream, Audio chunk) {
    chunks.add(chunk);
  }

  @Override
  public void onTiming(SpeechStream stream, Timing timing) {
    timings.add(timing);
  }

  @Override
  public void onEnd(SpeechStream stream) {
    ends.incrementAndGet();
  }

  @Override
  public void onCancelled(SpeechStream stream) {
    cancels.incrementAndGet();
    chunks.clear();
  }

  @Override
  public void onFailure(SpeechStream stream, LinnetException failure) {
    failures.add(failure);
  }
}
