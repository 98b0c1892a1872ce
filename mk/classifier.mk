# The bundled trainer. It shares no code with runner/.

CLASSIFIER := models/classifier
CLASSIFIER_OBJ := $(BUILD)/obj/$(CLASSIFIER)
CLASSIFIER_SOURCES := $(filter-out %/tile.c %/cuda_absent.c,$(wildcard $(CLASSIFIER)/*.c))

# One copy of the inner loops per instruction set; the trainer picks one when it starts.
TILE_VARIANTS := portable $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>&1)),avx2 avx512)
TILE_FLAGS_avx2 := -DTILE_AVX2 -mavx2 -mfma
TILE_FLAGS_avx512 := -DTILE_AVX512 -mavx512f -mavx512bw -mfma
TILE_OBJECTS := $(TILE_VARIANTS:%=$(CLASSIFIER_OBJ)/tile-%.o)

CLASSIFIER_OBJECTS := $(CLASSIFIER_SOURCES:%.c=$(BUILD)/obj/%.o) $(TILE_OBJECTS)
CLASSIFIER_LIBS := -lz -lm -lpthread

PROGRAMS += $(BUILD)/runner-classifier

$(CLASSIFIER_OBJ)/%.o: $(CLASSIFIER)/%.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) $(SANITIZER_FLAGS) -c $< -o $@

# Always optimised and never instrumented, or every test that trains would crawl.
$(TILE_OBJECTS): $(CLASSIFIER_OBJ)/tile-%.o: $(CLASSIFIER)/tile.c
	@mkdir -p $(@D)
	@echo "  CC  $<:$*"
	@$(COMPILE) -O2 -ftree-vectorize -ffp-contract=fast $(TILE_FLAGS_$*) -c $< -o $@

ifdef WITH_CUDA
$(BUILD)/runner-classifier: $(CLASSIFIER_OBJECTS) $(CLASSIFIER_OBJ)/cuda.cu.o
	@echo "  LD  $@"
	@$(NVCC_LINK) $^ $(CLASSIFIER_LIBS) -o $@
else
$(BUILD)/runner-classifier: $(CLASSIFIER_OBJECTS) $(CLASSIFIER_OBJ)/cuda_absent.o
	@echo "  LD  $@"
	@$(LINK) $^ $(CLASSIFIER_LIBS) -o $@
endif

$(BUILD)/fuzzers/classifier_properties: $(CLASSIFIER_OBJ)/properties.o
$(BUILD)/fuzzers/classifier_idx: $(CLASSIFIER_OBJ)/idx.o $(CLASSIFIER_OBJ)/support.o
$(BUILD)/fuzzers/classifier_model: $(CLASSIFIER_OBJ)/model.o $(CLASSIFIER_OBJ)/support.o
$(BUILD)/unit/test_classifier_tile: $(TILE_OBJECTS) $(CLASSIFIER_OBJ)/tile_choice.o
