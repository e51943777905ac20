// Speech, and ONNX and LEF models, on the device. Start with LNTEngine or LNTModel.
#import <LinnetKit/LNTAudio.h>
#import <LinnetKit/LNTBase.h>
#import <LinnetKit/LNTBlocks.h>
#import <LinnetKit/LNTEngine.h>
#import <LinnetKit/LNTModel.h>
#import <LinnetKit/LNTOptions.h>
#import <LinnetKit/LNTSpeechStream.h>
