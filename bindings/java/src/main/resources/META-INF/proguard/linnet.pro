# liblinnet_jni finds these by name. R8 reads this file from the jar; give it to ProGuard yourself.
-keep class linnet.Native { native <methods>; }
-keep class linnet.Upcalls { static <methods>; }
-keep class linnet.LoadOptions { <fields>; }
-keep class linnet.SongOptions { <fields>; }
-keep class linnet.SpeechOptions { <fields>; }
-keep class linnet.StreamOptions { <fields>; }
