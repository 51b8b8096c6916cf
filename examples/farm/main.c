float dot(const float *a, const float *b, int count);
void scale(float *values, int count, float factor);

int main(int argc, char **argv) {
  float values[] = {3, 4};
  scale(values, 2, argc);
  return dot(values, values, 2) != 25;
}
